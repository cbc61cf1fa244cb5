package rules

import (
	"regexp"
	"testing"
)

func TestAHostLinksOnlyWhatItUses(t *testing.T) {
	heavy := regexp.MustCompile(`(?m)^.*(opentelemetry|terraform-exec|google.golang.org/grpc|jackc/pgx|lib/pq).*$`)
	if found := heavy.FindString(goCommand(t, ".", "list", "-deps", "./command", "./approve")); found != "" {
		t.Errorf("package command links %s", found)
	}
}
