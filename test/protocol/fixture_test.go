package protocol_test

import (
	"reflect"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
)

// fixture makes, on one cluster, the things that one request refers to. Each is
// made at its first use, under a name that it has on the other cluster too.
type fixture struct {
	*side
	*conn
	serial      string // Ends each name.
	topic       topicRef
	member      *member
	transaction string
	producer    int64
}

// must sends a request until it is answered without an error.
func (f *fixture) must(version int16, request kmsg.Request) (response kmsg.Response) {
	harness.Eventually(f.t, kmsg.NameForKey(request.Key()), func() error {
		response = f.do(version, request)
		return kerr.ErrorForCode(firstError(response))
	})
	return response
}

func (f *fixture) needTopic() topicRef {
	if f.topic.name == "" {
		f.topic = f.newTopic("topic-"+f.serial, 1)
		f.must(11, produce(f.topic.name, 0, batch(nil, "a", "b", "c")))
	}
	return f.topic
}

func (f *fixture) needMember() *member {
	if f.member == nil {
		f.member = &member{group: "group-" + f.serial, topic: "subscribed"}
		f.member.joined(f.must(3, f.member.join()))
		f.must(5, f.member.sync(f.member))
		f.must(9, f.member.commit(f.needTopic().name, 2, "kept"))
	}
	return f.member
}

func (f *fixture) needTransaction() string {
	if f.transaction != "" {
		return f.transaction
	}
	f.transaction = "transaction-" + f.serial
	f.producer = f.must(4, &kmsg.InitProducerIDRequest{
		TransactionalID: &f.transaction, TransactionTimeoutMillis: 900_000, ProducerID: -1, ProducerEpoch: -1,
	}).(*kmsg.InitProducerIDResponse).ProducerID
	f.must(3, &kmsg.AddOffsetsToTxnRequest{TransactionalID: f.transaction, ProducerID: f.producer, Group: f.needMember().group})
	f.must(3, &kmsg.AddPartitionsToTxnRequest{TransactionalID: f.transaction, ProducerID: f.producer, Topics: []kmsg.AddPartitionsToTxnRequestTopic{
		{Topic: f.needTopic().name, Partitions: []int32{0}},
	}})
	return f.transaction
}

func (f *fixture) needBusyTopic() string {
	id := f.needTransaction()
	request := produce(f.topic.name, 0, batch(func(b *kmsg.RecordBatch) {
		fromProducer(f.producer, 0, 0)(b)
		b.Attributes = 0x10
	}, "d"))
	request.TransactionID = &id
	f.must(11, request)
	return f.topic.name
}

// resolve decodes a request, and puts the real things in place of those that stand for them.
func (f *fixture) resolve(key kmsg.Key, version int16, body []byte) kmsg.Request {
	request := key.Request()
	request.SetVersion(version)
	require.NoError(f.t, request.ReadFrom(body))
	makers := map[any]func() any{
		aTopic:       func() any { return f.needTopic().name },
		aTopicID:     func() any { return f.needTopic().id },
		aBusyTopic:   func() any { return f.needBusyTopic() },
		aGroup:       func() any { return f.needMember().group },
		aMember:      func() any { return f.needMember().id },
		aTransaction: func() any { return f.needTransaction() },
		aProducer:    func() any { f.needTransaction(); return f.producer },
		aBrokerEpoch: func() any { return f.epoch },
		aDir:         func() any { return f.broker.Dir },
		unheardOf:    func() any { return "new-" + f.serial },
	}
	eachLeaf(reflect.ValueOf(request), "", func(_ string, leaf reflect.Value) {
		if maker := makers[leaf.Interface()]; maker != nil {
			leaf.Set(reflect.ValueOf(maker()))
		}
	})
	return request
}

// eachLeaf visits the strings, numbers and ids of a message, each with the name of its field.
func eachLeaf(value reflect.Value, name string, visit func(name string, leaf reflect.Value)) {
	switch value.Kind() {
	case reflect.Invalid:
	case reflect.Pointer:
		eachLeaf(value.Elem(), name, visit)
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				eachLeaf(inner, field.Name, visit)
			}
		}
	case reflect.Slice:
		for i := 0; i < value.Len() && value.Type().Elem().Kind() != reflect.Uint8; i++ {
			eachLeaf(value.Index(i), name, visit)
		}
	default:
		visit(name, value)
	}
}

// firstError returns the first error code in a response that is not 0.
func firstError(response kmsg.Response) (code int16) {
	eachLeaf(reflect.ValueOf(response), "", func(name string, leaf reflect.Value) {
		if name == "ErrorCode" && code == 0 {
			code = int16(leaf.Int())
		}
	})
	return code
}
