package config

var zooKeeperSecuritySettings = section{title: "A secured ZooKeeper", settings: []setting{
	{name: "zookeeper.set.acl", kind: booleanKind, initial: "false",
		help: "Whether only brokers may change the znodes that this one creates, and read those with secrets. It needs a login or a client certificate."},
	{name: "zookeeper.ssl.client.enable", kind: booleanKind, initial: "false",
		help: "Whether to speak TLS to ZooKeeper."},
	{name: "zookeeper.ssl.keystore.location", kind: stringKind, initial: unset,
		help: "The store with the client certificate, if ZooKeeper asks for one."},
	{name: "zookeeper.ssl.keystore.password", kind: passwordKind, initial: unset,
		help: "The password of that store, and of its key."},
	{name: "zookeeper.ssl.keystore.type", kind: stringKind, initial: unset,
		help: "JKS, PKCS12 or PEM. A file that ends in .pem needs no type, nor does one of the other two."},
	{name: "zookeeper.ssl.truststore.location", kind: stringKind, initial: unset,
		help: "The store with the authorities of ZooKeeper's certificates. Unset, the system's are trusted."},
	{name: "zookeeper.ssl.truststore.password", kind: passwordKind, initial: unset,
		help: "Its password."},
	{name: "zookeeper.ssl.truststore.type", kind: stringKind, initial: unset,
		help: "Its type, as for the key store."},
	{name: "zookeeper.ssl.endpoint.identification.algorithm", kind: stringKind, initial: "HTTPS",
		help: "Empty to accept a ZooKeeper's certificate whatever host it names."},
	{name: "zookeeper.ssl.protocol", kind: stringKind, initial: "TLSv1.2",
		help: "With TLSv1.2 only that is offered, and otherwise TLSv1.3 too."},
	{name: "zookeeper.ssl.enabled.protocols", kind: listKind, initial: unset,
		help: "The versions to offer, in place of that."},
	{name: "zookeeper.ssl.cipher.suites", kind: listKind, initial: unset,
		help: "The cipher suites to offer. Unset, they are Go's."},
	{name: "zookeeper.ssl.crl.enable", kind: booleanKind, initial: "false",
		help: "Klamm cannot check for revoked certificates, so with TLS true stops the start."},
	{name: "zookeeper.ssl.ocsp.enable", kind: booleanKind, initial: "false",
		help: "The same."},
}}

func (b *Broker) readZooKeeperSecurity() []problem {
	b.ZooKeeperSecurity = map[string]string{}
	for _, s := range zooKeeperSecuritySettings.settings {
		if v, set := b.layers.static[s.name]; set {
			b.ZooKeeperSecurity[s.name] = v.text
		}
	}
	return nil
}
