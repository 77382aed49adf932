// Package promised_test holds the exported Go API to the listing in api.txt. A
// line that a release has had must stay for good.
package promised_test

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const listingFile = "api.txt"

var update = flag.Bool("update", false, "add what is newly exported to "+listingFile)

func TestTheExportedAPIIsTheListedOne(t *testing.T) {
	content, err := os.ReadFile(listingFile)
	require.NoError(t, err)
	listed, exported := slices.Collect(strings.Lines(string(content))), exportedAPI(t)
	require.Empty(t, without(listed, exported), "this was promised, and is gone or changed: put it back, and add the new form beside it")
	if *update {
		require.NoError(t, os.WriteFile(listingFile, []byte(strings.Join(exported, "")), 0o600))
		return
	}
	require.Empty(t, without(exported, listed), "this would be promised for good: unexport it, or run `go test ./test/promised -update`")
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// exportedAPI has a line for each thing that another module can name.
func exportedAPI(t *testing.T) (lines []string) {
	const format = `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}} {{.Export}}{{end}}`
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", format, "klamm/...").Output()
	require.NoError(t, err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !slices.Contains(strings.Split(path, "/"), "internal") && !strings.HasPrefix(path, "klamm/test/") {
			compiled[path] = file
		}
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for path := range compiled {
		pkg, err := packages.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			for _, line := range describe(pkg.Scope().Lookup(name)) {
				lines = append(lines, path+"."+name+line+"\n")
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// describe gives what follows an object's name, in its line and in its members' lines.
func describe(object types.Object) []string {
	if !object.Exported() {
		return nil
	}
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %s", nameOf(object.Type()), object.Val().ExactString())}
	case *types.TypeName:
		return describeType(object.Type())
	}
	return []string{" " + nameOf(object.Type())}
}

func describeType(named types.Type) (lines []string) {
	switch shape := named.Underlying().(type) {
	case *types.Interface: // In one line, since a further method would break those who implement it.
		return []string{" type " + nameOf(shape)}
	case *types.Struct:
		lines = []string{" type struct"}
		for field := range shape.Fields() {
			if field.Exported() {
				lines = append(lines, "."+field.Name()+" "+nameOf(field.Type()))
			}
		}
	default:
		lines = []string{" type " + nameOf(shape)}
	}
	ofValues := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		method, receiver := selection.Obj(), " method "
		if ofValues.Lookup(method.Pkg(), method.Name()) == nil {
			receiver = " *method "
		}
		if method.Exported() {
			lines = append(lines, "."+method.Name()+receiver+nameOf(method.Type()))
		}
	}
	return lines
}

// nameOf leaves out the names of a function's parameters, which no caller depends on.
func nameOf(of types.Type) string {
	if function, ok := of.(*types.Signature); ok {
		of = types.NewSignatureType(nil, nil, nil, unnamed(function.Params()), unnamed(function.Results()), function.Variadic())
	}
	return types.TypeString(of, (*types.Package).Name)
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	var variables []*types.Var
	for variable := range tuple.Variables() {
		variables = append(variables, types.NewParam(token.NoPos, nil, "", variable.Type()))
	}
	return types.NewTuple(variables...)
}
