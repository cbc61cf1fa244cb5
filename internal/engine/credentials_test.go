package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestCredentials(t *testing.T) {
	for settings, want := range map[string]string{
		`{"http_auth": "me:S1", "access_token": "S2", "path": "app", "key_file": "/k"}`:                                   "S1 S2 me:S1",
		`{"client_certificate": "S1", "client_certificate_path": "/c", "key": "app", "sas_token": "S2"}`:                  "S1 S2",
		`{"headers": {"Authorization": "Bearer S1", "X-Own": "S2", "Content-Type": "application/json"}}`:                  "Bearer S1 S1 S2",
		`{"address": "https://me:S1@host/state?ref=main&private_token=S2", "username": "me"}`:                             "S1 S2",
		`{"assume_role_with_web_identity": {"web_identity_token": "S1", "role_arn": "arn"}, "kms_key_id": "k"}`:           "S1",
		`{"secret_suffix": "app", "exec": [{"env": {"KEY": "S1", "AWS_PROFILE": "prod"}, "args": ["get-token", "app"]}]}`: "S1",
		`{"exec": {"args": ["login", "--client-secret", "S1", "--token=S2", "--cluster", "app"]}}`:                        "S1 S2",
		`{"conn_str": "host=db password='S1 x' user=me"}`:                                                                 "S1 x host=db password='S1 x' user=me",
		`{"kms_encryption_key": "projects/p/keys/k", "workspace_key_prefix": "env", "a_newer_token": "S1"}`:               "S1",
	} {
		if got := strings.Join(slices.Compact(slices.Sorted(slices.Values(Credentials([]byte(settings))))), " "); got != want {
			t.Errorf("%s gave %q", settings, got)
		}
	}
	env := []string{"TF_HTTP_PASSWORD=S1", "AWS_SECRET_ACCESS_KEY=S2"}
	if got := CredentialsInEnv("http", env); !slices.Contains(got, "S1") || slices.Contains(got, "S2") {
		t.Errorf("from the environment: %q", got)
	}
}

func TestOnlyTheLocationSurvivesWithoutCredentials(t *testing.T) {
	location := func(format, secret, place string) string {
		return fmt.Sprint(WithoutCredentials(fmt.Appendf(nil, format, secret, place)))
	}
	for _, format := range []string{`{"password": "%s", "address": "%s"}`, `{"conn_str": "postgres://me:%s@db/%s"}`, `{"conn_str": "password=%s dbname=%s"}`} {
		if first := location(format, "S1", "a"); first != location(format, "S2", "a") || first == location(format, "S1", "b") {
			t.Errorf("%s gave %s", format, first)
		}
	}
}
