package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/internal/migrate"
	"github.com/sluicemq/sluice/transport/openwire"
)

const (
	activeMQPort = "61616"
	// progressInterval is the least time between two lines of progress.
	progressInterval = time.Second
)

func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Move the stored messages of a running ActiveMQ into the cluster",
		Long: `Move the queues, dead letters and scheduled messages of a running ActiveMQ into the cluster, and the
backlogs of the durable subscriptions that --durable names. Stop ActiveMQ's consumers first.

Each message is removed from ActiveMQ once the cluster has stored it. If the command is cut short,
run it again, at any time and from any machine: nothing is lost or stored twice. A message that the
cluster refuses stays in ActiveMQ and is reported, and the exit status is then 1.`,
		Example: `  sluice migrate --from tcp://old:61616 --dry-run
  sluice migrate --from tcp://old:61616 --queue 'orders.>' --durable billing:audit
  sluice migrate --from tcp://old:61616 --durable '*' --follow`,
		Args: operands,
	}
	var options migrate.Options
	flags := cmd.Flags()
	from := flags.String("from", "", "ActiveMQ's OpenWire connector, as tcp://HOST[:PORT] or ssl://HOST[:PORT]")
	user := flags.String("from-user", "", "`name` to log in to ActiveMQ as (default $ACTIVEMQ_USER)")
	passwordFile := flags.String("from-password-file", "", "`file` with that user's password (default the text of $ACTIVEMQ_PASSWORD)")
	ca := flags.String("from-tls-ca", "", "for ssl://, trust the certificates in this PEM `file` in place of the system's")
	flags.StringArrayVar(&options.Queues, "queue", nil, "move only the queues of this name or `PATTERN`, and what is scheduled for them; may be repeated")
	flags.StringArrayVar(&options.WildcardQueues, "wildcard-queue", nil,
		"move the queue of a virtual topic's wildcard consumer too, which ActiveMQ may not list, by its exact `NAME`; may be repeated")
	flags.StringArrayVar(&options.Durables, "durable", nil, "move the backlog of the subscription `CLIENT_ID:NAME` too; a final * stands for any rest; may be repeated")
	flags.BoolVar(&options.OnlyDurables, "only-durables", false, "move no queues and no scheduled messages")
	flags.BoolVar(&options.DryRun, "dry-run", false, "count and check the messages, and move none")
	flags.BoolVar(&options.Follow, "follow", false, "keep moving what arrives, until interrupted")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "follow")
	cmd.MarkFlagsMutuallyExclusive("queue", "only-durables")
	cmd.MarkFlagsMutuallyExclusive("wildcard-queue", "only-durables")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.OnlyDurables && len(options.Durables) == 0 {
			return misuse("--only-durables leaves nothing to move; name a subscription with --durable")
		}
		if options.From, err = activeMQAt(*from, *ca); err != nil {
			return err
		}
		options.From.User, options.From.Password = cmp.Or(*user, os.Getenv("ACTIVEMQ_USER")), os.Getenv("ACTIVEMQ_PASSWORD")
		if *passwordFile != "" {
			if options.From.Password, err = readPassword(*passwordFile); err != nil {
				return err
			}
		}
		return runMigration(cmd, options)
	}
	return cmd
}

// activeMQAt does not repeat a wrong URL, which may have a password in it.
func activeMQAt(from, ca string) (remote openwire.Remote, _ error) {
	if !strings.Contains(from, "://") {
		from = "tcp://" + from
	}
	u, err := url.Parse(from)
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || strings.Trim(u.Path, "/") != "" {
		return remote, misuse("--from takes one broker and no options, as in tcp://old:61616; a login goes in --from-user and --from-password-file")
	}
	remote.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), activeMQPort))
	switch u.Scheme {
	case "tcp", "nio":
		if ca != "" {
			return remote, misuse("--from-tls-ca is for a connector with TLS; write --from ssl://%s", remote.Address)
		}
	case "ssl", "nio+ssl":
		remote.TLS, err = trust(ca)
		remote.TLS = cmp.Or(remote.TLS, &tls.Config{MinVersion: tls.VersionTLS12})
	default:
		return remote, misuse("--from has the scheme %.20q; use tcp:// or ssl://, with ActiveMQ's OpenWire port", u.Scheme)
	}
	return remote, err
}

func runMigration(cmd *cobra.Command, options migrate.Options) error {
	ctx := interruptible(cmd)
	c, err := dial(ctx, cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	tell := func(source *migrate.Counts, news string) {
		fmt.Fprintln(os.Stderr, printable(fmt.Sprintf("%s %s: %s", source.Kind, source.Name, news)))
	}
	var told time.Time
	options.OnProblem = tell
	options.OnProgress = func(source *migrate.Counts) {
		if time.Since(told) >= progressInterval {
			told = time.Now()
			tell(source, messages(source.Taken)+" moved")
		}
	}
	result, err := migrate.Run(ctx, c, options)
	switch {
	case err != nil && len(result.Sources) == 0:
		return err
	case err != nil:
		return fmt.Errorf("%w\nThe migration stopped after %s. Run it again to go on; nothing is lost or stored twice", err, messages(totalOf(result).Taken))
	}
	if err := report(cmd, result, migrationText(result)); err != nil || result.Complete() {
		return err
	}
	if result.DryRun {
		return errors.New("some messages would stay in ActiveMQ")
	}
	return errors.New("some messages are still in ActiveMQ; mend what is listed, and run the migration again")
}

func totalOf(r *migrate.Report) (total migrate.Counts) {
	for _, s := range r.Sources {
		total.Taken, total.Stored, total.Left, total.Holds = total.Taken+s.Taken, total.Stored+s.Stored, total.Left+s.Left, total.Holds+s.Holds
		total.Partial = total.Partial || s.Partial
	}
	return total
}

func migrationText(r *migrate.Report) string {
	left := func(s *migrate.Counts) string {
		if s.Partial {
			return fmt.Sprint(s.Left, "+")
		}
		return fmt.Sprint(s.Left)
	}
	t := newTable("KIND", "NAME", "TAKEN", "LEFT IN ACTIVEMQ", "STORED", "NOW IN SLUICE")
	if r.DryRun {
		t = newTable("KIND", "NAME", "IN ACTIVEMQ", "IN SLUICE")
	}
	var notes []string
	for _, s := range r.Sources {
		holds := fmt.Sprint(s.Holds)
		if s.Queue == "" {
			holds = ""
		}
		if r.DryRun {
			t.row(s.Kind, s.Name, left(s), holds)
		} else {
			t.row(s.Kind, s.Name, s.Taken, left(s), s.Stored, holds)
		}
		for _, problem := range s.Problems {
			notes = append(notes, printable(fmt.Sprintf("%s %s: %s", s.Kind, s.Name, problem)))
		}
	}
	for _, name := range r.Unnamed {
		notes = append(notes, printable(fmt.Sprintf("durable %s: not moved, as no --durable names it", name)))
	}
	switch total := totalOf(r); {
	case r.DryRun:
		notes = append(notes, fmt.Sprintf("ActiveMQ shows %s to move, and may hold more than it shows. Nothing was changed.", messages(total.Left)))
	case total.Stored < total.Taken:
		notes = append(notes, fmt.Sprintf("Moved %s, of which an earlier run had stored %d. %s left in ActiveMQ.", messages(total.Taken), total.Taken-total.Stored, left(&total)))
	default:
		notes = append(notes, fmt.Sprintf("Moved %s. %s left in ActiveMQ.", messages(total.Taken), left(&total)))
	}
	return t.String() + "\n" + strings.Join(notes, "\n")
}
