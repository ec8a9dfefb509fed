package reach_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

const javaClient = `import java.net.*; import java.net.http.*;
public class Get {
	public static void main(String[] args) throws Exception {
		URI uri = URI.create(args[0]);
		System.out.println(new String(uri.toURL().openStream().readAllBytes()) + " " + System.getProperty("own"));
		HttpRequest request = HttpRequest.newBuilder(uri).build();
		System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body() + " again");
	}
}`

func TestJavaAndWgetConnectThroughEgress(t *testing.T) {
	testspace.Sandbox(t)
	testenv.Program(t, "wget")
	testenv.Program(t, "javac")
	island.Run(t, func(i *island.Island) {
		t.Setenv("HOME", t.TempDir())
		i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Strict-Transport-Security", "max-age=1000")
			fmt.Fprint(w, "from ", r.Host)
		})
		const body = `set -e
wget -qO- https://api.shop.test/
for host in api.shop.test localhost; do java Get https://$host/; done`
		files := testspace.Script("tool", body, `env.JAVA_TOOL_OPTIONS = "-Down=kept -XX:TieredStopAtLevel=1"
timeout_ms = 120000
[[egress]]
host = "api.shop.test"`)
		files["Get.java"] = javaClient
		s := testspace.New(t, files)
		testenv.OK(t, exec.Command("javac", s.Path("Get.java")).Run())
		printed := toolgrade(t, s, 0, "adopt", "tool", "--allow-host", "localhost")
		lacks(t, printed+s.Read(testspace.Manifest("tool")), "127.0.0.1")
		h := s.Open()
		h.Trust("tool")
		says(t, h.Run("tool", ""), "from api.shop.testfrom api.shop.test kept", "from localhost kept", "from localhost again")
	})
}

func TestTheLimitOnConnectionsIsNamed(t *testing.T) {
	testspace.Sandbox(t)
	testenv.Program(t, "python3")
	island.Run(t, func(*island.Island) {
		for name, open := range map[string]string{
			"in turn":         `all = [socket.create_connection(("127.0.0.1", 443)) for _ in range(300)]`,
			"made beforehand": `all = [socket.socket() for _ in range(300)]; all[0].connect(("127.0.0.1", 443))`,
		} {
			files := testspace.Script("tool", "[ -e many ] || exec echo none\npython3 -c 'import socket; "+open+"'", `egress = [{ host = "127.0.0.1" }]`)
			h := testspace.New(t, files).Open()
			h.Trust("tool")
			h.Write("many", "")
			if _, err := h.Try("tool", ""); err == nil || !strings.Contains(err.Error(), "limit of 256 open connections") {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

func TestSettingsAndAShortPasswordChangeNoAnswer(t *testing.T) {
	withServices(t, func(i *island.Island) {
		t.Setenv("PW", "admin")
		const body = `[ "$USE_AUTH" = true ] && curl -sSf -u "ada:$GRAFANA_PASSWORD" "https://a.test/administrator?k=$PROJECT_KEY"`
		const env = `env = { PROJECT_KEY = "SHOP", USE_AUTH = "true", GRAFANA_PASSWORD = "${PW}" }`
		s := testspace.New(t, testspace.Script("tool", body, env))
		toolgrade(t, s, 0, "adopt", "tool", "--allow-host", "a.test")
		h := s.Open()
		h.Trust("tool")
		says(t, h.Run("tool", ""), "answer to a.test/administrator||admin|SHOP|")
	})
}
