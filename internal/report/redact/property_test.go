package redact

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A sensitive object has real secrets and words that the configuration has too.
// They are planted in text among ordinary values, which contain those words.
func TestSecretsAreHiddenAndNothingElseChanges(t *testing.T) {
	word := rapid.StringMatching(`[a-m]{4,9}`)
	secret := rapid.StringMatching(`[N-Z][N-Z0-9/+"\\$ -]{2,18}[N-Z]`)
	separator := rapid.SampledFrom([]string{" ", ", ", "=", "\n", ":", "@", "/", `"`})
	for seed := range 300 {
		words := rapid.SliceOfN(word, 3, 6).Example(seed)
		secrets := rapid.SliceOfNDistinct(secret, 1, 3, func(s string) byte { return s[0] }).Example(seed)
		var s Set
		s.Add(append(secrets, words...)...)
		s.SetOrdinary(func() string { return fmt.Sprintf(`resource "a" "%s_api" { name = "x%sx" }`, words[0], words[1]) })
		s.AddOrdinary(fmt.Appendf(nil, `["%s"]`, strings.Join(words[2:], `","`)))

		var text, want string
		for i := range 12 {
			between := separator.Example(seed + i)
			ordinary := words[i%len(words)] + strings.Repeat("q", i%3)
			text += ordinary + between + secrets[i%len(secrets)] + between
			want += ordinary + between + Mask + between
		}
		if got := s.Text(text); got != want || s.Holds(words[0]) {
			t.Fatalf("with %q and %q:\n got %q\nwant %q", secrets, words, got, want)
		}
	}
}

func TestAShortSecretIsAWordOfItsOwn(t *testing.T) {
	var s Set
	s.Add("prod", "value")
	got := s.Text(`product reprod prod_api x-prod "a\nprod" a%20prod value`)
	if want := strings.ReplaceAll(`product reprod #_api x-# "a\n#" a%20# #`, "#", Mask); got != want || s.Text(got) != got {
		t.Error(got)
	}
}

func TestMaskedAddressesStayDistinct(t *testing.T) {
	var s, later Set
	s.Add("first-secret", "other-secret")
	later.Add(s.List()...)
	later.SetSalt(s.Salt())
	first, other := s.Address(`a.b["first-secret"]`), s.Address(`a.b["other-secret"]`)
	if first == other || strings.Contains(first+other, "secret") || s.Address(first) != first {
		t.Errorf("%s and %s", first, other)
	}
	if text := later.Text(`# a.b["first-secret"] will be created`); text != "# "+first+" will be created" {
		t.Errorf("another host wrote %s", text)
	}
}

func FuzzMasking(f *testing.F) {
	f.Add("a \"b\"\n{c}", "x[\"", "\"]")
	f.Fuzz(func(t *testing.T, middle, before, after string) {
		var s Set
		secret := "PLANT" + middle + "PLANT"
		s.Add(secret)
		if masked := s.Text(before + " " + secret + " " + after); strings.Contains(masked, secret) {
			t.Errorf("%q survived in %q", secret, masked)
		}
	})
}
