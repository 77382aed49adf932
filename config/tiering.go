package config

import (
	"net/url"
	"path"
	"strings"
	"time"
)

// Tiering holds a broker's settings for tiered storage.
type Tiering struct {
	// Store is nil if tiering is off.
	Store *url.URL
	S3    S3

	Interval                 time.Duration
	Backoff, MaxBackoff      time.Duration
	Copiers, Readers         int
	MaxPendingReads          int
	CacheBytes               int64
	UploadRate, DownloadRate int64 // In bytes a second.
}

// S3 says how to reach a store whose scheme is s3.
type S3 struct {
	Endpoint             *url.URL
	Region               string
	AccessKey, SecretKey string
	InstanceCredentials  bool
}

// TopicTiering holds a topic's settings for tiered storage.
type TopicTiering struct {
	Enabled bool
	// DeleteOnDisable lets tiering be switched off at the cost of what only the store has.
	DeleteOnDisable bool
	// Restore has every replica download what it lacks.
	Restore             bool
	LocalRetention      time.Duration
	LocalRetentionBytes int64 // Negative for no limit.

	copyDisabled bool
}

// Uploads reports whether closed segments are copied to the store.
func (t *TopicTiering) Uploads() bool { return t.Enabled && !t.copyDisabled && !t.Restore }

const (
	tieringSwitch = "remote.log.storage.system.enable"
	storeSetting  = "klamm.remote.storage.url"
	tieredSetting = "remote.storage.enable"
	accessKey     = "klamm.remote.storage.s3.access.key"
	secretKey     = "klamm.remote.storage.s3.secret.key" //nolint:gosec // It is the setting's name.

	sameAsTotal = -2
)

var tieringSettings = section{title: "Tiered storage", settings: []setting{
	{name: tieringSwitch, kind: booleanKind, initial: "false",
		help: "Whether topics may keep their older segments in an object store."},
	{name: storeSetting, kind: stringKind, initial: unset, valid: readableBy("s3://bucket/prefix or file:///dir", parseStore),
		help: "That store, as s3://bucket/prefix or file:///dir. All brokers must reach the same one."},
	{name: "klamm.remote.storage.s3.endpoint", kind: stringKind, initial: "https://s3.amazonaws.com",
		valid: readableBy("https://host[:port] or http://host[:port]", parseEndpointURL),
		help:  "The address of the S3 service."},
	{name: "klamm.remote.storage.s3.region", kind: stringKind, initial: unset,
		help: "The bucket's region. Unset, the service is asked for it."},
	{name: accessKey, kind: stringKind, initial: unset,
		help: "The id of an access key. Unset, credentials come from AWS's variables, its credentials file or the machine's role."},
	{name: secretKey, kind: passwordKind, initial: unset,
		help: "That key's secret."},
	{name: "klamm.remote.storage.s3.instance.credentials", kind: booleanKind, initial: "true",
		help: "Whether the search for credentials goes on to the role of the pod, container or machine."},
	{name: "klamm.remote.storage.cache.bytes", kind: longKind, initial: "134217728", valid: atLeast(1 << 20), live: true,
		help: "The most memory that downloads for consumers take."},
	{name: "remote.log.manager.task.interval.ms", kind: longKind, initial: "30000", valid: atLeast(1),
		help: "How often a broker looks for segments to upload and to expire, and for what other brokers have uploaded."},
	{name: "remote.log.manager.task.retry.backoff.ms", kind: longKind, initial: "500", valid: atLeast(1), unlisted: true,
		help: "The wait after the store has failed a partition. It doubles with each failure."},
	{name: "remote.log.manager.task.retry.backoff.max.ms", kind: longKind, initial: "30000", valid: atLeast(1), unlisted: true,
		help: "The longest such wait."},
	{name: "remote.log.manager.thread.pool.size", kind: intKind, initial: "10", valid: atLeast(1),
		help: "How many partitions upload, restore or delete at once."},
	{name: "remote.log.reader.threads", kind: intKind, initial: "10", valid: atLeast(1),
		help: "How many downloads for consumers run at once."},
	{name: "remote.log.reader.max.pending.tasks", kind: intKind, initial: "100", valid: atLeast(1),
		help: "How many more may wait. Beyond that, readers are told to try again."},
	{name: "remote.log.manager.copy.max.bytes.per.second", kind: longKind, initial: maxLong, valid: atLeast(1), live: true,
		help: "The most that a broker uploads."},
	{name: "remote.log.manager.fetch.max.bytes.per.second", kind: longKind, initial: maxLong, valid: atLeast(1), live: true,
		help: "The most that a broker downloads."},
}}

func parseStore(v value) (*url.URL, bool) {
	u, err := url.Parse(v.text)
	if err != nil || u.User != nil || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path+"/", "/../") {
		return nil, false
	}
	return u, u.Scheme == "s3" && u.Host != "" && u.Port() == "" || u.Scheme == "file" && u.Host == "" && path.IsAbs(u.Path)
}

func parseEndpointURL(v value) (*url.URL, bool) {
	u, err := url.Parse(strings.TrimSuffix(v.text, "/"))
	return u, err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.String() == u.Scheme+"://"+u.Host
}

func (b *Broker) readTiering() (problems []problem) {
	get, t := b.values.get, &b.Tiering
	*t = Tiering{
		S3: S3{
			Region: get("klamm.remote.storage.s3.region").text, AccessKey: get(accessKey).text, SecretKey: get(secretKey).text,
			InstanceCredentials: get("klamm.remote.storage.s3.instance.credentials").boolean(),
		},
		Interval:        get("remote.log.manager.task.interval.ms").millis(),
		Backoff:         get("remote.log.manager.task.retry.backoff.ms").millis(),
		MaxBackoff:      get("remote.log.manager.task.retry.backoff.max.ms").millis(),
		Copiers:         int(get("remote.log.manager.thread.pool.size").integer),
		Readers:         int(get("remote.log.reader.threads").integer),
		MaxPendingReads: int(get("remote.log.reader.max.pending.tasks").integer),
		CacheBytes:      get("klamm.remote.storage.cache.bytes").integer,
		UploadRate:      get("remote.log.manager.copy.max.bytes.per.second").integer,
		DownloadRate:    get("remote.log.manager.fetch.max.bytes.per.second").integer,
	}
	t.S3.Endpoint, _ = parseEndpointURL(get("klamm.remote.storage.s3.endpoint"))
	switch on, store := get(tieringSwitch).boolean(), get(storeSetting); {
	case on && store.null:
		problems = append(problems, problemf(tieringSwitch, "it needs %s. Klamm cannot read what Kafka's plug-ins have tiered; "+
			"see \"Tiered storage\" in docs/migrating.md", storeSetting).with(storeSetting))
	case on:
		t.Store, _ = parseStore(store)
	case !store.null:
		problems = append(problems, problemf(storeSetting, "it needs %s=true", tieringSwitch).with(tieringSwitch))
	}
	if (t.S3.AccessKey == "") != (t.S3.SecretKey == "") {
		problems = append(problems, problemf(accessKey, "set both it and %s, or neither", secretKey).with(secretKey))
	}
	return problems
}

func newTopicTiering(vs values) TopicTiering {
	local := func(total string) value {
		if v := vs.get("local." + total); v.integer != sameAsTotal {
			return v
		}
		return vs.get(total)
	}
	return TopicTiering{
		Enabled:             vs.get(tieredSetting).boolean(),
		copyDisabled:        vs.get("remote.log.copy.disable").boolean(),
		DeleteOnDisable:     vs.get("remote.log.delete.on.disable").boolean(),
		Restore:             vs.get("klamm.remote.storage.restore").boolean(),
		LocalRetention:      local("retention.ms").millis(),
		LocalRetentionBytes: local("retention.bytes").integer,
	}
}

// checkTiering lists what speaks against tiering a topic with these settings.
func (b *Broker) checkTiering(vs values) (problems []problem) {
	if !vs.get(tieredSetting).boolean() {
		return nil
	}
	if b.Tiering.Store == nil {
		problems = append(problems, problemf(tieredSetting, "tiered storage is off on this broker; see %s", tieringSwitch))
	}
	if strings.Contains(vs.get("cleanup.policy").text, "compact") {
		problems = append(problems, problemf(tieredSetting, "a tiered topic cannot be compacted; set cleanup.policy=delete"))
	}
	for _, name := range []string{"retention.ms", "retention.bytes"} {
		switch local, total := vs.get("local."+name).integer, vs.get(name).integer; {
		case local == sameAsTotal || total < 0:
		case local < 0 || local > total:
			problems = append(problems, problemf("local."+name, "it cannot be above %s, which is %d", name, total))
		}
	}
	return problems
}
