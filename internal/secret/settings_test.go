package secret_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/secret"
)

func TestWhichSettingsHoldACredential(t *testing.T) {
	for text, want := range map[string]bool{
		"dev:\n  password: admin":                     true,
		"define( 'DB_PASSWORD', 'admin' );":           true,
		"SECRET_KEY = 'made up'":                      true,
		"DATABASES = {'a': {'PASSWORD': 'admin'}}":    true,
		`BUNDLE_GEMS__SHOP__TEST: "me:admin"`:         true,
		`"//npm.test/:_authToken" "admin"`:            true,
		`_authToken admin`:                            true,
		`shop = { token = "admin", url = "a" }`:       true,
		`URL = "postgres://me:admin@db.test/a"`:       true,
		"dev:\n  password: <%= ENV['DB_PASSWORD'] %>": false,
		"dev:\n  password:\n  pool: 5":                false,
		"SECRET_KEY = os.environ['SECRET_KEY']":       false,
		`APPS = ["django.contrib.auth", "shop"]`:      false,
		"define('DB_PASSWORD', getenv('DB_PW'));":     false,
		`BUNDLE_PATH: "vendor/bundle"`:                false,
		`BUNDLE_BUILD__PG: "--with-pg"`:               false,
		`registry "https://npm.test"`:                 false,
		`shop = { token = "$npm_token" }`:             false,
		"\uFEFFpassword: made-up-1234\r\n":            true,
		"\uFEFFregion: eu\r\n":                        false,
		"[tools]\nnode = \"22\"":                      false,
	} {
		if got := secret.InSettings([]byte(text)); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}

func TestWhichLinesOfAnEnvFileAreHarmless(t *testing.T) {
	for text, want := range map[string]bool{
		"PORT=2\n\nexport DEBUG=\"true\"\n# For the new page.\nAPI=http://localhost:3000/v1\nTOKEN=": true,

		"PORT=2\nPASSWORD=admin":              false,
		"# PASSWORD=admin":                    false,
		"# the password is admin":             false,
		"A=x7Kq9mZ2":                          false,
		"DB=postgres://me:admin@db.test/a":    false,
		"HOOK=https://chat.test/T0a1B2c3D4e5": false,
		"a7Kq9mZ2x7Kq9mZ2b1=":                 false,
		"more":                                false,
	} {
		if got := secret.HarmlessEnv([]byte(text)); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}
