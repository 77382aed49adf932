package proc

// QuickJVM are flags for a JVM that starts fast and stays small, at the cost of
// its top speed.
var QuickJVM = []string{"-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}
