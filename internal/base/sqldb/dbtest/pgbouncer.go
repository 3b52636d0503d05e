package dbtest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/finis/finis/internal/testenv"
)

// PgBouncer returns the URL of the schema at source, which [Postgres] returned,
// behind a real PgBouncer in transaction mode. Each transaction gets the server
// connection that has been idle longest, so nothing that a session keeps can be relied on.
func PgBouncer(t testing.TB, source string) string {
	t.Helper()
	program := testenv.Tool(t, "pgbouncer/sbin/pgbouncer")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start PgBouncer: %v", err)
		}
	}
	server, err := url.Parse(source)
	check(err)
	dir, err := os.MkdirTemp("", "finis-pgbouncer") //nolint:usetesting // another user must be able to reach it
	check(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	addr := free.Addr().(*net.TCPAddr)
	check(free.Close())

	settings := fmt.Sprintf(`[databases]
finis = host=127.0.0.1 port=%s dbname=postgres user=finis connect_query='SET search_path = %s'
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`, server.Port(), server.Query().Get("search_path"), addr.Port)
	file := filepath.Join(dir, "pgbouncer.ini")
	check(os.WriteFile(file, []byte(settings), 0o644))
	cmd := exec.Command(program, file)
	cmd.Env = []string{}
	cmd.SysProcAttr, err = unprivileged(dir)
	check(err)
	check(cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr.String())
		if err == nil {
			_ = conn.Close()
			return "postgres://finis@" + addr.String() + "/finis?sslmode=disable"
		}
		if time.Now().After(deadline) {
			check(err)
		}
	}
}
