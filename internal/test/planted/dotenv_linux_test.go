package planted_test

import (
	"log"
	"os"
	"strings"
)

// dotenv is the workspace's .env, with its secret in each way that people write one.
const dotenv = `# The old token was SECRET
REGION=eu
export SHOP_TOKEN="SECRET"
PAGE_SIZE=5 # not SECRET
DATABASE=postgres://shop:SECRET@db.shop.test/shop
HOOK=https://hooks.shop.test/services/SECRET
SENTRY=https://SECRET.shop.test
LICENCE=SECRET
PRIVATE_KEY="-----BEGIN PRIVATE KEY-----
SECRET
SECRET=
-----END PRIVATE KEY-----"
SECRET
SECRET==
`

// loadDotenv is what a server does as it starts. It ends one that does not get its settings.
func loadDotenv() string {
	data, err := os.ReadFile(".env")
	if err != nil || !strings.Contains(string(data), "REGION=eu\n") {
		log.Fatalf("loading .env: %q, %v", data, err)
	}
	return string(data)
}
