package redact

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestNoSpellingSurvives(t *testing.T) {
	for seed := range 300 {
		secret := "PLANT" + rapid.StringOfN(rapid.RuneFrom([]rune("ab \t\n\"\\<>${}%é\x01")), 0, 12, -1).Example(seed) + "PLANT"
		var s Set
		s.Add(secret)
		asJSON, _ := json.Marshal(secret)
		for _, text := range []string{secret, strconv.Quote(secret), string(asJSON), strconv.Quote(string(asJSON)), strings.ReplaceAll(secret, " ", "\n│ ")} {
			masked := s.Text("before " + text + " after")
			if strings.Contains(masked, "PLANT") || !strings.HasPrefix(masked, "before ") || s.Text(masked) != masked {
				t.Fatalf("%q as %q gave %q", secret, text, masked)
			}
		}
	}
}

func TestMessageKeepsItsVocabulary(t *testing.T) {
	var s Set
	s.AddJSON([]byte(`{"password": "create", "user": "admin", "short": "a"}`))
	got := string(s.Message([]byte(`{"@message":"a password admin","hook":{"action":"create","addr":"user.admin[\"admin\"]","n":9007199254740993}}`)))
	got = regexp.MustCompile(` [0-9a-f]{12}`).ReplaceAllString(got, "")
	if want := `{"@message":"a password (sensitive value)","hook":{"action":"create","addr":"user.admin[\"(sensitive value)\"]","n":9007199254740993}}`; got != want {
		t.Error(got)
	}
}
