package zkshell

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"klamm/zkstore"
)

type shell struct {
	tree        zkstore.Raw
	out, errOut io.Writer
}

// call is a parsed command.
type call struct {
	path string
	data []byte // Nil if none was given.

	s, e, recursive bool // -s is "with stat", but "sequential" to create. -e is "ephemeral".
	version         int32
}

type verb struct {
	syntax           string
	flags            string // The letters that it takes.
	minArgs, maxArgs int
	run              func(shell, call) error
}

func (v verb) name() string { return strings.Fields(v.syntax)[0] }

var verbs = []verb{
	{"ls [-s] [-R] path", "sR", 1, 1, shell.list},
	{"get [-s] path", "s", 1, 1, shell.get},
	{"stat path", "", 1, 1, shell.stat},
	{"create [-s] [-e] path [data]", "se", 1, 2, shell.create},
	{"set [-s] [-v version] path data", "sv", 2, 2, shell.set},
	{"delete [-v version] path", "v", 1, 1, shell.delete},
	{"deleteall path", "", 1, 1, shell.deleteAll},
}

// renamed has the commands that older guides show.
var renamed = map[string]string{"rmr": "deleteall", "ls2": "ls -s"}

func usage() string {
	text := "Commands:"
	for _, v := range verbs {
		text += "\n\t" + v.syntax
	}
	return text + "\n\thelp\n\tquit"
}

func (s shell) execute(words []string) error {
	name, rest := words[0], words[1:]
	found := slices.IndexFunc(verbs, func(v verb) bool { return v.name() == name })
	switch {
	case name == "help":
		fmt.Fprintln(s.out, usage())
		return nil
	case renamed[name] != "":
		return fmt.Errorf("ZooKeeper no longer has %s. Use:\n  %s %s", name, renamed[name], strings.Join(rest, " "))
	case found < 0:
		return fmt.Errorf("Command not found: %s\n%s", name, usage())
	}
	c, err := verbs[found].parse(rest)
	if err != nil {
		return fmt.Errorf("%w\nUsage: %s", err, verbs[found].syntax)
	}
	return inZooKeepersWords(verbs[found].run(s, c), c.path)
}

func (v verb) parse(words []string) (call, error) {
	var c call
	all, flags := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	all.BoolVarP(&c.s, "s", "s", false, "")
	all.BoolVarP(&c.e, "e", "e", false, "")
	all.BoolVarP(&c.recursive, "R", "R", false, "")
	all.Int32VarP(&c.version, "v", "v", int32(zkstore.AnyVersion), "")
	for _, letter := range v.flags {
		flags.AddFlag(all.Lookup(string(letter)))
	}
	flags.SetOutput(io.Discard)
	switch err := flags.Parse(words); {
	case err != nil:
		return c, err
	case flags.NArg() < v.minArgs:
		return c, errors.New("Too few arguments.")
	case flags.NArg() > v.maxArgs:
		return c, errors.New("Too many arguments. Data with spaces needs quotes; ACLs and watches are not supported.")
	}
	if c.path = flags.Arg(0); flags.NArg() > 1 {
		c.data = []byte(flags.Arg(1))
	}
	if !strings.HasPrefix(c.path, "/") {
		return c, errors.New("Path must start with / character")
	}
	return c, nil
}

func inZooKeepersWords(err error, path string) error {
	for known, words := range map[error]string{
		zkstore.ErrNoNode:   "Node does not exist: ",
		zkstore.ErrExists:   "Node already exists: ",
		zkstore.ErrNotEmpty: "Node not empty: ",
		zkstore.ErrConflict: "version No is not valid : ",
	} {
		if errors.Is(err, known) {
			return errors.New(words + path)
		}
	}
	return err
}

func (s shell) list(c call) error {
	children, err := s.tree.Children(c.path)
	if err != nil {
		return err
	}
	if c.recursive {
		fmt.Fprintln(s.out, c.path)
		return s.listBelow(c.path, children)
	}
	fmt.Fprintf(s.out, "[%s]\n", strings.Join(children, ", "))
	if c.s {
		return s.stat(c)
	}
	return nil
}

// listBelow prints all of a node's children before it descends, as ZooKeeper's shell does.
func (s shell) listBelow(parent string, children []string) error {
	for _, name := range children {
		fmt.Fprintln(s.out, path.Join(parent, name))
	}
	for _, name := range children {
		below, err := s.tree.Children(path.Join(parent, name))
		if err == nil {
			err = s.listBelow(path.Join(parent, name), below)
		}
		if err != nil && !errors.Is(err, zkstore.ErrNoNode) {
			return err
		}
	}
	return nil
}

func (s shell) get(c call) error {
	node, err := s.tree.Get(c.path)
	if err != nil {
		return err
	}
	if node.Data == nil {
		fmt.Fprintln(s.out, "null")
	} else {
		fmt.Fprintln(s.out, string(node.Data))
	}
	if c.s {
		s.printStat(node)
	}
	return nil
}

func (s shell) stat(c call) error {
	node, err := s.tree.Get(c.path)
	if err == nil {
		s.printStat(node)
	}
	return err
}

func (s shell) printStat(node zkstore.Node) {
	date := func(millis int64) string { return time.UnixMilli(millis).Format("Mon Jan 02 15:04:05 MST 2006") }
	stat := node.Stat
	fmt.Fprintf(s.out, "cZxid = %#x\nctime = %s\nmZxid = %#x\nmtime = %s\npZxid = %#x\n",
		uint64(stat.Czxid), date(stat.Ctime), uint64(stat.Mzxid), date(stat.Mtime), uint64(stat.Pzxid))
	fmt.Fprintf(s.out, "cversion = %d\ndataVersion = %d\naclVersion = %d\nephemeralOwner = %#x\ndataLength = %d\nnumChildren = %d\n",
		stat.Cversion, stat.Version, stat.Aversion, uint64(stat.EphemeralOwner), len(node.Data), stat.NumChildren)
}

func (s shell) create(c call) error {
	mode := zkstore.Persistent
	if c.s {
		mode |= zkstore.Sequential
	}
	if c.e {
		mode |= zkstore.Ephemeral
	}
	created, err := s.tree.Create(c.path, c.data, mode)
	if err == nil {
		fmt.Fprintln(s.errOut, "Created", created) // Where ZooKeeper's shell says it.
	}
	return err
}

func (s shell) set(c call) error {
	stat, err := s.tree.Set(c.path, c.data, zkstore.Version(c.version))
	if err == nil && c.s {
		s.printStat(zkstore.Node{Data: c.data, Stat: stat})
	}
	return err
}

func (s shell) delete(c call) error { return s.tree.Delete(c.path, zkstore.Version(c.version)) }

func (s shell) deleteAll(c call) error {
	if c.path == "/" {
		return errors.New("deleteall / is refused. To remove a whole chroot, connect without it and name it.")
	}
	return s.tree.DeleteAll(c.path)
}
