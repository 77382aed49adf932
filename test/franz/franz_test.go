//go:build full

// Package franz_test runs franz-go's own integration tests, from the module
// cache and at the version in go.mod, against three Klamm brokers.
package franz_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/internal/proc"
)

const kgoPackage = "github.com/twmb/franz-go/pkg/kgo"

// needsKafka4 matches the tests that skip themselves on Kafka 3.9: those of the
// new group protocol, of share groups, and of a broker without Produce v2.
var needsKafka4 = regexp.MustCompile(`848|Share|ProduceBrokerTooOld`)

func TestFullFranzPassesItsOwnTests(t *testing.T) {
	program := filepath.Join(t.TempDir(), "kgo.test")
	output, err := exec.Command("go", "test", "-c", "-vet=off", "-o", program, kgoPackage).CombinedOutput()
	require.NoError(t, err, "%s", output)
	c := harness.StartCluster(t, nil, harness.Klamm, harness.Klamm, harness.Klamm)

	for _, name := range integrationTests(t) {
		t.Run(name, func(t *testing.T) {
			cmd := harness.Command{
				Args: []string{program, "-test.v", "-test.timeout=10m", "-test.run=^" + name + "$"},
				Env:  []string{"KGO_SEEDS=" + c.Bootstrap(), "KGO_TEST_RECORDS=2000", "KGO_LOG_LEVEL=none"},
			}.Cmd()
			proc.DieWithParent(cmd)
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", output)
			require.Contains(t, string(output), "--- PASS: "+name+" ")
			for line := range strings.Lines(string(output)) {
				if strings.Contains(line, "--- SKIP") {
					require.Regexp(t, needsKafka4, line, "it found a feature missing")
				}
			}
		})
	}
}

// integrationTests finds the tests that connect to the cluster in KGO_SEEDS. The
// others say nothing about a broker, and some dial fixed addresses.
func integrationTests(t *testing.T) (names []string) {
	dir := strings.TrimSpace(harness.Program("go", "list", "-f", "{{.Dir}}", kgoPackage).Run(t))
	paths, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
	require.NoError(t, err)
	callers := map[string][]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		addCallers(callers, file)
	}
	for reached, i := []string{"getSeedBrokers"}, 0; i < len(reached); i++ {
		for _, caller := range callers[reached[i]] {
			if !slices.Contains(reached, caller) {
				reached = append(reached, caller)
			}
		}
		if strings.HasPrefix(reached[i], "Test") && !needsKafka4.MatchString(reached[i]) {
			names = append(names, reached[i])
		}
	}
	require.Subset(t, names, []string{"TestGroupETL", "TestTxnEtl"})
	slices.Sort(names)
	return names
}

// addCallers lists each function of the file under the plain functions that it calls.
func addCallers(callers map[string][]string, file *ast.File) {
	for _, declaration := range file.Decls {
		function, ok := declaration.(*ast.FuncDecl)
		if !ok {
			continue
		}
		for node := range ast.Preorder(function) {
			if call, ok := node.(*ast.CallExpr); ok {
				if callee, ok := call.Fun.(*ast.Ident); ok {
					callers[callee.Name] = append(callers[callee.Name], function.Name.Name)
				}
			}
		}
	}
}
