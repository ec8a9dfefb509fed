package secret_test

import (
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/secret"
)

func TestKeyAloneMakesNoSecretOfALabel(t *testing.T) {
	for line := range strings.Lines(`JIRA_KEY=SHOP-123
JIRA_KEY=SHOP
S3_KEY=reports/2026/q1.csv
S3_KEY=uploads/0b9e1c52-7a3f-4d18-9c6e-2f5a8b7d4e10/a.png
S3_KEY=reports/2026/q1/
REDIS_KEY=shop:cart:42
BUILD_KEY=build-v2
KEY=created_at
JOIN_KEYS=id,created_at
API=https://api.shop.test/?key=SHOP-123
CLIENT_SECRET=conf/shop.ini
API_KEY=«SHOP-123»
SIGNING_KEY=«build-v2»
SECRET_KEY=«dev»
KEY_PASSWORD=«SHOP-123»
SHOP_KEY=«sk-1234»
SHOP_KEY=«my-secret»
SHOP_KEY=«correct-horse-battery-staple»
SHOP_KEY=«ABCD-EFGH-IJKL»
SHOP_KEY=«9f8a7b6c5d4e»
SHOP_KEY=«0b9e1c52-7a3f-4d18-9c6e-2f5a8b7d4e10»
SHOP_KEY=«wJalrXUtnFEMI/K7MDENG/bPxRfiCY»`) {
		name, want, _ := strings.Cut(strings.TrimSpace(line), "=")
		value := unmark.Replace(want)
		if got := marked(value, secret.Find(name, value)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	if secret.Harmless("SHOP_KEY", "admin") {
		t.Error("a value that no one chose to give is harmless only beyond doubt")
	}
}

func TestWhatIsASecretOnlyByItsLook(t *testing.T) {
	const random = "a1B2c3D4e5F6g7H8i9J0a1B2c3D4e5F6g7H8"
	for variable, want := range map[string]bool{
		"SINCE=*": true, "RANGE=*..HEAD": true, "SHEET=https://docs.shop.test/d/*/edit": true, `X={"since": "*"}`: true,

		"TOKEN=*": false, "SHOP_KEY=*": false, "SESSION=*": false, "X=Bearer *": false, "X=ghp_*": false,
		"X=shpat_*": false, "X=xapp-1-*": false, "X=SG.*.*": false, "X=123456789:*": false, "X=db://a:*@db.test": false,
		"X=https://hooks.shop.test/T01/*": false, "WEBHOOK_URL=https://shop.test/*": false, "TOKEN=https://shop.test/*": false,
	} {
		name, value, _ := strings.Cut(strings.ReplaceAll(variable, "*", random), "=")
		if spans := secret.Find(name, value); len(spans) != 1 || spans[0].ByLook != want {
			t.Errorf("%s: got %+v", variable, spans)
		}
	}
}
