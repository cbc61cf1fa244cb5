package backend

import (
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// IsCredential reports whether a run would mask a backend setting: its name is
// that of a password, token or key, or its value is a URL with a password. A value
// too short to mask does not count. A host should ask before it stores or logs one.
func IsCredential(name, value string) bool {
	var secrets redact.Set
	secrets.Add(engine.Credentials(jsontree.Marshal(map[string]string{name: value}))...)
	return !secrets.Empty()
}
