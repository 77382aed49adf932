// Package logging builds the broker's own log. Every entry is one line, none is
// sampled away, and each named component has a level that can change while the
// broker runs. Levels have Kafka's names.
package logging

import (
	"io"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"go.uber.org/zap"
	"go.uber.org/zap/buffer"
	"go.uber.org/zap/zapcore"

	"klamm/kafka"
)

// Root names the level of every component that has none of its own.
const Root = "root"

var levels = map[string]zapcore.Level{
	"TRACE": zapcore.DebugLevel, // zap has nothing finer.
	"DEBUG": zapcore.DebugLevel,
	"INFO":  zapcore.InfoLevel,
	"WARN":  zapcore.WarnLevel,
	"ERROR": zapcore.ErrorLevel,
	"FATAL": zapcore.FatalLevel,
}

// Logs hands out the loggers of one broker. It is safe for concurrent use.
type Logs struct {
	out zapcore.WriteSyncer

	mu         sync.Mutex
	components map[string]zap.AtomicLevel
	chosen     map[string]string // The levels that have been set; always holds Root.
}

// New returns logs that write to out, from the named level up.
func New(out io.Writer, level string) (*Logs, error) {
	l := &Logs{
		out:        zapcore.Lock(zapcore.AddSync(out)),
		components: map[string]zap.AtomicLevel{Root: zap.NewAtomicLevel()},
		chosen:     map[string]string{},
	}
	if err := l.SetLevel(Root, level); err != nil {
		return nil, err
	}
	return l, nil
}

// Logger returns the logger of a component, which from then on is listed.
func (l *Logs) Logger(component string) *zap.Logger {
	l.mu.Lock()
	defer l.mu.Unlock()
	level, known := l.components[component]
	if !known {
		level = zap.NewAtomicLevelAt(levels[l.chosen[Root]])
		l.components[component] = level
	}
	return zap.New(zapcore.NewCore(newEncoder(), l.out, level)).Named(component)
}

// Levels gives the level in force for Root and for each component.
func (l *Logs) Levels() map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	inForce := make(map[string]string, len(l.components))
	for component := range l.components {
		inForce[component] = l.levelOf(component)
	}
	return inForce
}

// CheckLevel returns the error that SetLevel would, with Kafka's code.
func (l *Logs) CheckLevel(component, level string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.components[component]; !known {
		return kafka.Errorf(kafka.InvalidConfig, "there is no logger named %.200q", component)
	}
	if level == "" && component == Root {
		return kafka.Errorf(kafka.InvalidRequest, "the root logger must have a level")
	}
	if _, known := levels[level]; !known && level != "" {
		return kafka.Errorf(kafka.InvalidConfig, "%.200q is not a log level: use TRACE, DEBUG, INFO, WARN, ERROR or FATAL", level)
	}
	return nil
}

// SetLevel changes a component's level. An empty level makes it follow Root again.
func (l *Logs) SetLevel(component, level string) error {
	if err := l.CheckLevel(component, level); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.chosen[component] = level
	for name, atomic := range l.components {
		atomic.SetLevel(levels[l.levelOf(name)])
	}
	return nil
}

func (l *Logs) levelOf(component string) string {
	if level := l.chosen[component]; level != "" {
		return level
	}
	return l.chosen[Root]
}

// oneLineEncoder escapes an entry's message, which the console encoder writes as
// it is. Fields are JSON, and so escaped already.
type oneLineEncoder struct{ zapcore.Encoder }

func newEncoder() zapcore.Encoder {
	return oneLineEncoder{zapcore.NewConsoleEncoder(zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", NameKey: "component", MessageKey: "message",
		EncodeTime:       zapcore.ISO8601TimeEncoder,
		EncodeLevel:      zapcore.CapitalLevelEncoder,
		EncodeDuration:   zapcore.StringDurationEncoder,
		ConsoleSeparator: " ",
	})}
}

func (e oneLineEncoder) Clone() zapcore.Encoder { return oneLineEncoder{e.Encoder.Clone()} }

func (e oneLineEncoder) EncodeEntry(entry zapcore.Entry, fields []zapcore.Field) (*buffer.Buffer, error) {
	if strings.ContainsFunc(entry.Message, func(r rune) bool { return !unicode.IsPrint(r) }) {
		entry.Message = strconv.Quote(entry.Message)
	}
	return e.Encoder.EncodeEntry(entry, fields)
}
