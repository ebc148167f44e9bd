package topology

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	// Sentinels announce themselves on this channel of every server that they
	// watch, every two seconds.
	helloChannel = "__sentinel__:hello"
	helloTimeout = 3 * time.Second
)

var errUnheard = errors.New("no announcement came")

// sentinels asks the Sentinels about their primary.
type sentinels struct {
	topology *Topology

	mu  sync.Mutex
	opt redis.FailoverOptions // SentinelAddrs grows as Sentinels name each other
}

func newSentinels(t *Topology) *sentinels {
	s := &sentinels{topology: t}
	if t.Sentinels != nil {
		s.opt = *t.Sentinels
		s.opt.SentinelAddrs = slices.Clone(s.opt.SentinelAddrs)
	}
	return s
}

func (s *sentinels) options() redis.FailoverOptions {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.opt
}

func (s *sentinels) located() bool { return len(s.options().SentinelAddrs) > 0 }

// prepare finds the Sentinels if need be, and returns what they know n by.
func (s *sentinels) prepare(ctx context.Context, n *Node) (identity string, err error) {
	if !s.located() {
		if err := s.discover(ctx, n); err != nil {
			return "", fmt.Errorf("no Sentinel was heard on the primary; name them with redweir.WithSentinels: %w", err)
		}
	}
	return n.identity(ctx)
}

func (s *sentinels) replicasUp(ctx context.Context, n *Node) (int, error) {
	self, err := s.prepare(ctx, n)
	if err != nil {
		return 0, err
	}
	for {
		opt := s.options()
		voters := make([]func(context.Context) vote, len(opt.SentinelAddrs))
		for i, addr := range opt.SentinelAddrs {
			voters[i] = func(ctx context.Context) vote { return s.ask(ctx, &opt, addr, self) }
		}
		up, err := s.topology.poll(ctx, 1, voters)
		if err == nil || len(s.options().SentinelAddrs) == len(voters) {
			return up, err
		}
	}
}

// discover learns a first Sentinel from its announcements: go-redis does not
// tell which ones a failover client uses.
func (s *sentinels) discover(ctx context.Context, n *Node) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	sub := n.Client.Subscribe(ctx, helloChannel)
	context.AfterFunc(ctx, func() { _ = sub.Close() }) // also interrupts the read
	msg, err := sub.ReceiveMessage(ctx)
	if err != nil && time.Since(began) >= helloTimeout {
		return errUnheard
	}
	if err != nil {
		return err
	}
	// ip, port, id, epoch, the primary's name, and more
	f := strings.Split(msg.Payload, ",")
	if len(f) < 5 {
		return errUnheard
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opt.SentinelAddrs = []string{net.JoinHostPort(f[0], f[1])}
	s.opt.MasterName, s.opt.TLSConfig = f[4], n.Client.Options().TLSConfig
	return nil
}

// identity returns the node's run id, which holds across address translation,
// or its address where INFO is denied.
func (n *Node) identity(ctx context.Context) (string, error) {
	text, err := n.ask(ctx, "info", "server").Text()
	if !denied(err) {
		return ParseInfo(text)["run_id"], err
	}
	text, err = n.ask(ctx, "client", "info").Text()
	_, addr, _ := strings.Cut(text, " laddr=")
	addr, _, _ = strings.Cut(addr, " ")
	return addr, err
}

func (s *sentinels) ask(ctx context.Context, opt *redis.FailoverOptions, addr, identity string) vote {
	rdb := redis.NewSentinelClient(&redis.Options{
		Addr: addr, Dialer: opt.Dialer, TLSConfig: opt.TLSConfig,
		Username: opt.SentinelUsername, Password: opt.SentinelPassword,
		MaxRetries: -1, DialerRetries: 1, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	context.AfterFunc(ctx, func() { _ = rdb.Close() }) // the poll always ends ctx

	primary, err := rdb.Master(ctx, opt.MasterName).Result()
	if redis.IsAuthError(err) {
		err = fmt.Errorf("give the Sentinels' password with redweir.WithSentinels: %w", err)
	}
	if err != nil {
		return vote{err: err}
	}
	id := redis.NewStringCmd(ctx, "sentinel", "myid")
	idErr := rdb.Process(ctx, id)
	others, othersErr := rdb.Sentinels(ctx, opt.MasterName).Result()
	replicas, replicasErr := rdb.Replicas(ctx, opt.MasterName).Result()
	s.remember(others)

	known, _ := strconv.Atoi(primary["num-other-sentinels"])
	v := vote{voter: id.Val(), of: known + 1, err: errors.Join(idErr, othersErr, replicasErr)}
	another := identity != primary["runid"] && identity != address(primary)
	v.replacing = identity != "" && another || strings.Contains(primary["flags"], "failover_in_progress")
	if primary["flags"] != "master" || identity == "" || another {
		v.err = errDeposed
	}
	for _, replica := range replicas {
		// A Sentinel promotes no replica that has either flag.
		if flags := replica["flags"]; !strings.Contains(flags, "s_down") && !strings.Contains(flags, "disconnected") {
			v.up++
		}
	}
	return v
}

// maxSentinels bounds the list as Sentinels come and go.
const maxSentinels = 32

func (s *sentinels) remember(others []map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, other := range others {
		if addr := address(other); !slices.Contains(s.opt.SentinelAddrs, addr) {
			addrs := append(slices.Clone(s.opt.SentinelAddrs), addr)
			s.opt.SentinelAddrs = addrs[max(0, len(addrs)-maxSentinels):]
		}
	}
}

func address(instance map[string]string) string {
	return net.JoinHostPort(instance["ip"], instance["port"])
}
