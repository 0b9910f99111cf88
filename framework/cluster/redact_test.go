package cluster

import "testing"

func TestSecretsAreHiddenHoweverTheyAreWritten(t *testing.T) {
	var secrets Secrets
	secrets.ConcealOptions([]string{"vers=3.0,password=from-an-option", "sec=ntlmssp"})
	for text, want := range map[string]string{
		"ntlmssp refused from-an-option":          "ntlmssp refused [redacted]",
		`-o password='two words',vers=3`:          "-o password=[redacted],vers=3",
		`-o password="a, b" failed`:               "-o password=[redacted] failed",
		"-o user=me,pass=abc,bypass=1":            "-o user=me,pass=[redacted],bypass=1",
		"https://store.test/c?sv=2&sig=abc%3D":    "https://store.test/c?sv=2&sig=[redacted]",
		"login --password abc --user me":          "login --password [redacted] --user me",
		"map[password:abc user:me]":               "map[password:[redacted] user:me]",
		"Authorization: Bearer abc.def":           "Authorization: Bearer [redacted]",
		"pull registry.test/keycloak:26 signal=9": "pull registry.test/keycloak:26 signal=9",
	} {
		if got := secrets.Redact(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
