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
		{"FEATURES", "cart,search, beta", true},
		{"ALLOWED_HOSTS", "a.test,*.b.test", true},
		{"DATABASE_URL", "postgres://localhost:5432/shop_dev", true},
		{"DATABASE_URL", "postgresql+psycopg://db/shop", true},
		{"NOTES_PROFILE", "3f2b8c1e-9d4a-4c7e-8b21-5a6f0e9d1c3b", true},
		{"NOTES_PROFILE", "ghp_madeUp0123456789madeUp0123456789abcd", false},
		{"TOKEN_PROFILE", "3f2b8c1e-9d4a-4c7e-8b21-5a6f0e9d1c3b", false},
		{"DATABASE_URL", "postgres://app:hunter2@localhost/shop_dev", false},
		{"ALERTS", "https://hooks.shop.test/x7Kq9mPz2LwR4vTy", false},
		{"ALERT_WEBHOOK", "https://ntfy.test/my_topic", false},
		{"FEATURES", "cart,x7Kq9mPz2LwR4vTy", false},
		{"DB_PASSWORD", "shop_dev", false},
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
