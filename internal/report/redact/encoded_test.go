package redact

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"testing"

	"pgregory.net/rapid"
)

func TestASecretInsideBase64IsMasked(t *testing.T) {
	t.Parallel()
	var set Set
	set.Add("Sup3r$ecret/Passw0rd")
	rapid.Check(t, func(t *rapid.T) {
		filler := rapid.StringMatching(`[a-z \n=]{0,9}`)
		content := []byte(filler.Draw(t, "before") + "Sup3r$ecret/Passw0rd" + filler.Draw(t, "after"))
		if rapid.Bool().Draw(t, "packed") {
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			_, _ = packer.Write(content)
			_ = packer.Close()
			content = packed.Bytes()
		}
		for range rapid.IntRange(1, 2).Draw(t, "layers") {
			content = base64.StdEncoding.AppendEncode(nil, content)
		}
		if got := set.Text(`input = "` + string(content) + `" # aGFybWxlc3MgdGV4dA==`); got != `input = "`+Mask+`" # aGFybWxlc3MgdGV4dA==` {
			t.Fatalf("got %s", got)
		}
	})
}
