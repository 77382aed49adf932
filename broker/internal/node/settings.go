package node

// settingsChanged puts a topic's new settings in force or, for an empty name, the broker's.
func (n *Node) settingsChanged(topic string) {
	if topic == "" {
		n.reloadListeners()
	}
	if n.controller == nil {
		return // The first load: the parts are yet to be built from it.
	}
	if topic == "" {
		n.Logs.Retune(n.Settings.Broker())
	}
	n.Logs.Reconfigure(topic)
	n.Replicas.Reconfigured(n.options.Now(), topic)
	n.tellTier()
	n.controller.TopicConfigChanged(topic)
}
