package causes_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/project/causes"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// estate is a fifth each of: subnets that are replaced, servers that are replaced with them, tags
// that change, policies that each change in their own way, and queues that are renamed.
func estate(changes int) (document []byte) {
	var entries []string
	add := func(address, actions, rest string) {
		kind, _, _ := strings.Cut(address, ".")
		entries = append(entries, fmt.Sprintf(`{"address": %q, "type": %q, "action_reason": "why", "change": {"actions": [%s], %s}}`, address, kind, actions, rest))
	}
	policy := func(action string) string {
		return fmt.Sprintf("%q", `{"Statement": [`+strings.Repeat(`{"Effect": "Deny", "Action": "s3:*"}, `, 4)+`{"Effect": "Allow", "Action": "`+action+`"}]}`)
	}
	for i := range changes / 5 {
		add(fmt.Sprintf("subnet.a[%d]", i), `"delete", "create"`,
			fmt.Sprintf(`"before": {"id": "s%d", "range": "10.0.%[1]d"}, "after": {"range": "10.1.%[1]d"}, "after_unknown": {"id": true}, "replace_paths": [["range"]]`, i))
		add(fmt.Sprintf("server.a[%d]", i), `"delete", "create"`,
			fmt.Sprintf(`"before": {"id": "i%d", "subnet": "s%[1]d"}, "after": {}, "after_unknown": {"id": true, "subnet": true}, "replace_paths": [["subnet"]]`, i))
		add(fmt.Sprintf("bucket.a[%d]", i), `"update"`, fmt.Sprintf(`"before": {"id": "b%d", "tags": {"a": "1", "b": "1"}}, "after": {"id": "b%[1]d", "tags": {"a": "2", "b": "1"}}`, i))
		add(fmt.Sprintf("policy.a[%d]", i), `"update"`, fmt.Sprintf(`"before": {"text": %s}, "after": {"text": %s}`, policy("get"), policy(fmt.Sprint("put", i))))
		if i%2 == 0 {
			add(fmt.Sprintf("queue.old[%d]", i), `"delete"`, fmt.Sprintf(`"before": {"id": "q", "name": "q%d"}`, i))
			add(fmt.Sprintf("queue.new[%d]", i), `"create"`, fmt.Sprintf(`"after": {"name": "q%d"}, "after_unknown": {"id": true}`, i))
		}
	}
	return []byte(`{"format_version": "1.2", "planned_values": {}, "resource_changes": [` + strings.Join(entries, ",") + `]}`)
}

// BenchmarkDigest times the tracing of causes, the digest, and its wording.
func BenchmarkDigest(b *testing.B) {
	tree, _ := config.LoadTree(testenv.Dir(b, `
resource "subnet" "a" { count = 1 }
resource "server" "a" {
  count  = 1
  subnet = subnet.a[count.index].id
}`), "", false)
	for _, changes := range []int{1_000, 10_000, 100_000} {
		b.Run(fmt.Sprint(changes), func(b *testing.B) {
			plan, err := plans.Parse(estate(changes))
			if err != nil || len(plan.Changes) != changes {
				b.Fatal(err)
			}
			for b.Loop() {
				causes.Trace(plan, tree, nil)
				if text := views.DigestText(plan.Digest(), false); !strings.Contains(text, "subnet.a are replaced") {
					b.Fatal(text)
				}
			}
		})
	}
}
