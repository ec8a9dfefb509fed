package secret

import "testing"

func TestInheritable(t *testing.T) {
	for _, c := range []struct {
		name, value string
		want        bool
	}{
		{"AWS_PROFILE", "prod-eu", true},
		{"PGDATABASE", "my_app_dev", true},
		{"PGHOST", "db-1.shop.test", true},
		{"DB_USERNAME", "app_reader", true},
		{"ORG_NAME", "Acme Corp", true},
		{"SHOP_ACCOUNT", "acme-prod", true},
		{"DB_NAME", "x7Kq9mPz2LwR4vTy", false},
		{"PGHOST", "app:hunter2@db.test", false},
		{"PASSWORD_FOR_USER", "correct-horse-battery", false},
		{"ANYTHING", "correct-horse-battery", false},
	} {
		if got := Inheritable(c.name, c.value); got != c.want {
			t.Errorf("%s=%s: got %v", c.name, c.value, got)
		}
	}
}
