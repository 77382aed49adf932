package preflight

import (
	"slices"
	"strings"

	"klamm/config"
	"klamm/internal/logcheck"
)

// Mistakes turns the error of loading the settings into findings.
func Mistakes(err error) (findings []Finding) {
	for mistake := range strings.SplitSeq(err.Error(), "\n") {
		findings = append(findings, Errorf(Setting, "%s", mistake))
	}
	return findings
}

// Settings reports the losses, and those of the warnings that are about others.
func Settings(losses []config.Loss, warnings []config.Warning) (findings []Finding) {
	for _, warning := range warnings {
		if !slices.ContainsFunc(losses, func(loss config.Loss) bool { return loss.Setting == warning.Setting }) {
			findings = append(findings, Warningf(Setting, "%s", warning))
		}
	}
	for _, loss := range losses {
		kind := SettingLost
		if loss.PlugIn {
			kind = PlugIn
		} else if loss.Guard {
			kind = Setting // Which cannot be accepted.
		}
		findings = append(findings, Errorf(kind, "%s", loss))
	}
	return findings
}

// Disks reports what an inspection found.
func Disks(inspection logcheck.Inspection) (findings []Finding) {
	for _, problem := range inspection.Problems {
		severity := Error
		if problem.Harmless {
			severity = Warning
		}
		findings = append(findings, Finding{severity, Disk, problem.String()})
	}
	return findings
}
