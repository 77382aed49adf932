package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"klamm/broker"
	"klamm/internal/logcheck"
	"klamm/internal/preflight"
	"klamm/internal/tools"
	"klamm/internal/vfs"
	"klamm/internal/wakeup"
)

// recheckInterval is the pause between two looks at the cluster under --wait.
const recheckInterval = time.Second

// checker is one run of klamm check.
type checker struct {
	source                    settingsFlags
	wait                      time.Duration
	accepted                  []preflight.Kind
	asJSON, offline, skipLogs bool
}

// checkReport is the outcome, as --json prints it.
type checkReport struct {
	Safe     bool                `json:"safe"`
	Verdict  string              `json:"verdict"`
	Findings []preflight.Finding `json:"findings"`
}

func checkCommand() *cobra.Command {
	var c checker
	var accepted []string
	command := &cobra.Command{
		Use:   "check FILE",
		Short: "Say whether a broker is safe to swap between Kafka and Klamm",
		Long: `Say whether a broker is safe to swap between Kafka and Klamm, or to restart.

It reads the server.properties, the log directories, ZooKeeper and the live
brokers, and changes nothing. Each finding is a line that starts with "error:" or
"warning:" and ends with its kind. The exit status is 1 if there is an error.
Beside a running broker, a file that is being written may show as a warning.`,
		Example: "  klamm check config/server.properties\n  klamm check config/server.properties --wait 10m --skip-logs --json",
		Args:    oneFile,
		RunE: func(command *cobra.Command, args []string) error {
			for _, kind := range accepted {
				if !slices.Contains(preflight.Acceptable, preflight.Kind(kind)) {
					return fmt.Errorf("--accept takes one of %v, not %q", preflight.Acceptable, kind)
				}
				c.accepted = append(c.accepted, preflight.Kind(kind))
			}
			report := c.check(command.Context(), args[0], command.ErrOrStderr())
			if err := c.print(command.OutOrStdout(), report); err != nil || report.Safe {
				return err
			}
			return tools.ErrReported
		},
	}
	c.source.addTo(command)
	flags := command.Flags()
	flags.DurationVar(&c.wait, "wait", 0, "look at the cluster again until it is safe, for at most this `time`, such as 10m")
	flags.StringSliceVar(&accepted, "accept", nil, fmt.Sprintf("count a `kind` of error as a warning: one of %v", preflight.Acceptable))
	flags.BoolVar(&c.asJSON, "json", false, "print one JSON object")
	flags.BoolVar(&c.offline, "offline", false, "check only the settings and the disks")
	flags.BoolVar(&c.skipLogs, "skip-logs", false, "do not read every batch and index, only whose the disks are")
	command.MarkFlagsMutuallyExclusive("wait", "offline")
	return command
}

func (c *checker) check(ctx context.Context, file string, progress io.Writer) checkReport {
	settings, warnings, err := c.source.load(file)
	if err != nil {
		return c.report(append(preflight.Settings(nil, warnings), preflight.Mistakes(err)...), "the settings; the rest is checked once those are sound")
	}
	disks, checked := logcheck.Identify(vfs.OS{}, settings.LogDirs), "the settings and the disks' ids"
	if !c.skipLogs {
		disks = logcheck.Inspect(ctx, vfs.OS{}, settings.LogDirs)
		checked = fmt.Sprintf("the settings, and %d logs with %d segments and %d bytes", disks.Logs, disks.Segments, disks.Bytes)
	}
	look := func(offline bool) []preflight.Finding {
		findings := preflight.Disks(disks)
		for _, f := range broker.Check(ctx, broker.CheckOptions{Config: settings, Warnings: warnings, Offline: offline}) {
			findings = append(findings, preflight.Finding{Severity: preflight.Severity(f.Severity), Kind: preflight.Kind(f.Kind), Message: f.Message})
		}
		return findings
	}
	local := c.report(look(true), checked)
	if c.offline {
		return local
	}
	for deadline, told := time.Now().Add(c.wait), ""; ; {
		report := c.report(look(false), "the cluster, "+checked)
		// No amount of waiting mends the file or the disks.
		if report.Safe || !local.Safe || !time.Now().Before(deadline) || ctx.Err() != nil {
			return report
		}
		first := slices.IndexFunc(report.Findings, func(f preflight.Finding) bool { return f.Severity == preflight.Error })
		if cause := report.Findings[first].Message; cause != told {
			told = cause
			_, _ = fmt.Fprintln(progress, "Waiting:", cause)
		}
		wakeup.Wait(ctx, nil, time.Now().Add(recheckInterval))
	}
}

func (c *checker) report(findings []preflight.Finding, checked string) checkReport {
	findings = preflight.Accept(findings, c.accepted)
	errors, verdict := preflight.Count(findings, preflight.Error), "Safe to swap"
	if errors > 0 {
		verdict = "Not safe to swap"
	} else if c.offline {
		verdict = "Sound, but the cluster was not looked at"
	}
	return checkReport{Safe: errors == 0, Findings: findings, Verdict: fmt.Sprintf(
		"%s. Errors: %d. Warnings: %d. Checked %s.", verdict, errors, preflight.Count(findings, preflight.Warning), checked)}
}

func (c *checker) print(out io.Writer, report checkReport) error {
	if c.asJSON {
		return json.NewEncoder(out).Encode(report)
	}
	for _, finding := range report.Findings {
		_, _ = fmt.Fprintln(out, finding) // The last write reports a failure.
	}
	_, err := fmt.Fprintln(out, report.Verdict)
	return err
}
