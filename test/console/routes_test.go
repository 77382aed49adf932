package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
	"klamm/zkstore"
)

func TestRoutes(t *testing.T) {
	t.Parallel()
	checkRoutes(t, harness.StartCluster(t, nil, harness.Klamm, harness.Klamm, harness.Klamm))
}

// checkRoutes asks broker 0, mostly about partitions that broker 2 leads.
func checkRoutes(t *testing.T, c *harness.Cluster) {
	get := site(c.Brokers[0].Get)
	t.Run("whole", func(t *testing.T) {
		for name, check := range map[string]func(*testing.T, *harness.Cluster, site){
			"records": checkRecords, "limits": checkLimits, "transactions": checkTransactions, "groups": checkGroups,
			"moves": checkMoves, "znodes": checkZnodes, "lists": checkLists, "guards": checkGuards,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				check(t, c, get)
			})
		}
	})
	t.Run("a broker stops", func(t *testing.T) {
		c.CreateTopic(t, "fragile", nil, []int32{1})
		c.CreateTopic(t, "strict", map[string]string{"min.insync.replicas": "2"}, []int32{2, 1})
		awaitText(t, get, "status", "Healthy: 3 brokers", `"gaps":[]`)
		c.Brokers[1].Shutdown(t)
		awaitText(t, get, "status", `"level":"failing"`, "broker 1 is down", "fragile-0", "1 partition is below min.insync.replicas")
		awaitText(t, get, "overview", `{"id":1,"live":false`)
		awaitText(t, get, "map", `"replicas":[1],"roles":"X"`, `"replicas":[2,1],"roles":"LX"`)
		awaitText(t, get, "topic?name=fragile", `"ailing":1`, `"start":null,"end":null`)
		awaitText(t, get, "records?topic=fragile", `"offline":[0]`)
	})
}

type field struct {
	Start []byte
	Size  int
}

type reading struct {
	Records []struct {
		State      string
		Key, Value *field
	}
	Scanned, Withheld int
	Next              *struct{ Partition, Offset int64 }
}

func (r reading) values() (values []string) {
	for _, record := range r.Records {
		values = append(values, string(record.Value.Start))
	}
	return values
}

func checkRecords(t *testing.T, c *harness.Cluster, get site) {
	c.CreateTopic(t, "words", nil, []int32{2, 0}, []int32{1, 0})
	start := time.Now().Add(-time.Hour)
	var records []*kgo.Record
	for i := range 120 {
		records = append(records, textRecord("words", 0, fmt.Sprint("word-", i)))
		records[i].Timestamp = start.Add(time.Duration(i) * time.Second)
	}
	odd := &kgo.Record{Topic: "words", Partition: 1, Key: []byte{}, Value: []byte{0xff, 0}, Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("word-77")}}}
	produce(t, producer(t, c, kgo.ProducerBatchCompression(kgo.ZstdCompression())), append(records, odd)...)
	read := func(query string) reading { return ask[reading](t, get, "records?topic=words&"+query) }

	newest := read("partition=0")
	require.Equal(t, "word-70", newest.values()[0])
	require.Len(t, newest.Records, 50)
	require.Nil(t, newest.Next)
	require.Equal(t, []string{"word-118", "word-119"}, read("partition=0&from=offset&at=118").values())
	require.Empty(t, read("partition=0&from=offset&at=500").Records)
	require.Equal(t, []string{"word-119"}, read(fmt.Sprint("partition=0&from=time&at=", records[119].Timestamp.UnixMilli())).values())
	require.Empty(t, read(fmt.Sprint("partition=0&from=time&at=", time.Now().UnixMilli())).Records)

	found := read("q=word-77")
	require.Equal(t, []string{"word-77", "\xff\x00"}, found.values())
	require.Equal(t, 121, found.Scanned)
	require.Nil(t, found.Records[0].Key)
	require.Equal(t, &field{Start: []byte{}}, found.Records[1].Key)

	var all, want []string
	for r := read("from=oldest"); ; r = read(fmt.Sprintf("from=oldest&nextPartition=%d&nextOffset=%d", r.Next.Partition, r.Next.Offset)) {
		if all = append(all, r.values()...); r.Next == nil {
			break
		}
	}
	for _, record := range append(records, odd) {
		want = append(want, string(record.Value))
	}
	require.Equal(t, want, all)
}

func checkLimits(t *testing.T, c *harness.Cluster, get site) {
	c.CreateTopic(t, "large", nil, []int32{2})
	client := producer(t, c)
	for range 80 {
		produce(t, client, textRecord("large", 0, strings.Repeat("a", 500_000)))
	}
	last := ask[reading](t, get, "records?topic=large&from=offset&at=79").Records[0].Value
	require.Len(t, last.Start, 16<<10)
	require.Equal(t, 500_000, last.Size)

	search := ask[reading](t, get, "records?topic=large&q=absent")
	require.Less(t, search.Scanned, 70, "32 MiB of records, however well they compress")
	require.EqualValues(t, search.Scanned, search.Next.Offset)
}

func checkTransactions(t *testing.T, c *harness.Cluster, get site) {
	c.CreateTopic(t, "ledger", nil, []int32{2})
	client := producer(t, c, kgo.TransactionalID("teller"), kgo.TransactionTimeout(10*time.Minute))
	write := func(value string) {
		require.NoError(t, client.BeginTransaction())
		produce(t, client, textRecord("ledger", 0, value))
	}
	for i, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		write(fmt.Sprint("ended-", i))
		require.NoError(t, client.EndTransaction(harness.Context(t), end))
	}
	write("open")
	produce(t, producer(t, c), textRecord("ledger", 0, "behind"))

	committed := ask[reading](t, get, "records?topic=ledger")
	require.Equal(t, []string{"ended-1"}, committed.values())
	require.Equal(t, 4, committed.Withheld)
	states := func(query string) (states []string) {
		for _, record := range ask[reading](t, get, "records?topic=ledger&uncommitted=true"+query).Records {
			states = append(states, record.State)
		}
		return states
	}
	want := []string{"aborted", "abort marker", "committed", "commit marker", "aborted", "abort marker", "unstable", "unstable"}
	for from := range want {
		require.Equal(t, want[from:], states(fmt.Sprint("&from=offset&at=", from)))
	}
}

func checkGroups(t *testing.T, c *harness.Cluster, get site) {
	c.CreateTopic(t, "jobs", map[string]string{"retention.ms": "123456789"}, []int32{2, 1})
	client := producer(t, c)
	for range 10 {
		produce(t, client, textRecord("jobs", 0, "job"))
	}
	for i := range 4 { // One for each partition of __consumer_offsets, and so on every broker.
		commit(t, c.Admin(t), fmt.Sprint("crew-", i), "jobs", int64(i))
	}
	c.Client(t, kgo.ConsumerGroup("crew-3"), kgo.ConsumeTopics("jobs"), kgo.ClientID("worker"), kgo.DisableAutoCommit())
	awaitText(t, get, "group?name=crew-3", `"state":"Stable"`, `"committed":3,"end":10,"lag":7,"clientId":"worker"`)
	type group struct {
		Name string
		Lag  int
	}
	require.Equal(t, []group{{"crew-0", 10}, {"crew-1", 9}, {"crew-2", 8}, {"crew-3", 7}},
		ask[struct{ Rows []group }](t, get, "groups?q=CREW&sort=lag").Rows)
	awaitText(t, get, "topic?name=jobs", `"retention.ms":"123456789"`, `"start":0,"end":10`, `"name":"crew-2"`, `"lag":34}]`)

	harness.Eventually(t, "a rate of writing", func() error {
		produce(t, client, textRecord("jobs", 0, "job"))
		rate := ask[struct {
			Rate struct{ Records, Bytes float64 }
		}](t, get, "topic?name=jobs").Rate
		if rate.Records == 0 || rate.Bytes < 60*rate.Records/2 {
			return fmt.Errorf("it is %+v", rate)
		}
		return nil
	})
}

func checkMoves(t *testing.T, c *harness.Cluster, get site) {
	admin := c.Admin(t)
	c.CreateTopic(t, "moving", throttled, []int32{1}, []int32{1})
	fill(t, producer(t, c), "moving", 0, 6)
	fill(t, producer(t, c), "moving", 1, 6)
	throttle(t, admin, "1")
	move(t, admin, "moving", 0, 2)
	move(t, admin, "moving", 1, 0)
	awaitText(t, get, "reassignments", `"running":2`, `"from":[1],"to":[2],"state":"running"`, `"needed":3000`)
	awaitText(t, get, "map?q=moving", `"replicas":[2,1],"roles":"JL"`)
	awaitText(t, get, "status", `"level":"healthy"`, `"moving":2`)
	move(t, admin, "moving", 1)
	throttle(t, admin, "100000000")
	awaitText(t, get, "reassignments", `"running":0`, `"to":[2],"state":"finished"`, `"to":[0],"state":"cancelled"`)
}

func checkZnodes(t *testing.T, c *harness.Cluster, get site) {
	ensemble, err := zkstore.NewEnsemble(c.Connect, zkstore.EnsembleOptions{})
	require.NoError(t, err)
	store, err := ensemble.Connect(harness.Context(t))
	require.NoError(t, err)
	defer store.Close()
	_, err = store.Raw().Create("/config/odd", []byte("hunter2"), zkstore.Persistent)
	require.NoError(t, err)

	type znode struct {
		Data     field
		Redacted bool
		Owner    string
		Children struct{ Rows []string }
	}
	require.Equal(t, []string{"0", "1", "2"}, ask[znode](t, get, "znode?path=/brokers/ids").Children.Rows)
	registration := ask[znode](t, get, "znode?path=/brokers/ids/2")
	require.Contains(t, string(registration.Data.Start), c.Brokers[2].Addr)
	require.NotEmpty(t, registration.Owner)
	require.False(t, registration.Redacted)
	for _, path := range []string{"/config/odd", "config//odd/", "/brokers/../config/./odd"} {
		require.Equal(t, "[hidden]", string(ask[znode](t, get, "znode?path="+path).Data.Start))
	}
	require.Contains(t, ask[znode](t, get, "znode?path=/../..").Children.Rows, "brokers", "the chroot is the top")
}

func checkLists(t *testing.T, c *harness.Cluster, get site) {
	replicas := make([][]int32, 130)
	for i := range replicas {
		replicas[i] = []int32{0}
	}
	c.CreateTopic(t, "wide", nil, replicas...)
	type detail struct {
		Page struct {
			Rows         []struct{ ID int }
			Total, First int
		}
	}
	require.Len(t, ask[detail](t, get, "topic?name=wide").Page.Rows, 100)
	for _, number := range []string{"2", "9223372036854775807"} {
		page := ask[detail](t, get, "topic?name=wide&page="+number).Page
		require.Equal(t, []int{130, 100, 30, 100}, []int{page.Total, page.First, len(page.Rows), page.Rows[0].ID})
	}
	awaitText(t, get, "topics?sort=partitions", `{"rows":[{"name":"wide"`)
	awaitText(t, get, "topics?q=no-such", `{"rows":[],"total":0`)
}

func checkGuards(t *testing.T, c *harness.Cluster, get site) {
	c.CreateTopic(t, "guarded", nil, []int32{0})
	for route, reason := range map[string]string{
		"topics?page=-1": "page must be a whole number", "topics?sort=colour": "cannot be sorted", "znode?path=%00": "not a znode's path",
		"records?topic=guarded&from=offset": "give the offset", "records?topic=guarded&from=middle": "from must be",
		"records?topic=guarded&at=x": "at must be", "records?topic=guarded&q=" + strings.Repeat("x", 257): "longer than 256",
	} {
		requireRefusal(t, get, route, http.StatusBadRequest, reason)
	}
	for _, route := range []string{"topic?name=absent", "group?name=absent", "znode?path=/absent", "records?topic=guarded&partition=1"} {
		requireRefusal(t, get, route, http.StatusNotFound, " no ")
	}

	send := func(method, host, site string) (int, http.Header) {
		request, err := http.NewRequestWithContext(t.Context(), method, c.Brokers[0].URL(t)+"/api/topics", nil)
		require.NoError(t, err)
		request.Host = host
		request.Header.Set("Sec-Fetch-Site", site)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode, response.Header
	}
	status, header := send(http.MethodGet, "localhost", "same-origin")
	require.Equal(t, http.StatusOK, status)
	require.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
	status, _ = send(http.MethodPost, "localhost", "same-origin")
	require.Equal(t, http.StatusMethodNotAllowed, status)
	status, _ = send(http.MethodGet, "other.example", "same-origin")
	require.Equal(t, http.StatusMisdirectedRequest, status)
	status, _ = send(http.MethodGet, "localhost", "cross-site")
	require.Equal(t, http.StatusForbidden, status)
}
