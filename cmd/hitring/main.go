// Command hitring records and reads fleet-wide hit counts in Redis, and serves
// them over HTTP. Run it with --help for the commands.
package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/redis/go-redis/v9/logging"
)

const description = `Count hits per key across many servers, in Redis.

Examples:

	hitring demo
	export HITRING_REDIS_URL=redis://localhost:6379
	hitring hit /login
	hitring count /login --window 5m
	hitring top --watch

Exit codes:

	0  done
	1  any other failure
	2  bad usage or input
	3  Redis is away, or refuses the request
	4  no such counter
	5  refused by a limit`

// grammar is the command line.
type grammar struct {
	options

	Hit     hitCmd     `cmd:"" help:"Count a hit for each key, or for each line of input."`
	Count   countCmd   `cmd:"" help:"Print the hits of a key, or of all keys."`
	Series  seriesCmd  `cmd:"" help:"Chart hits over time."`
	Top     topCmd     `cmd:"" help:"List the keys with the most hits."`
	Export  exportCmd  `cmd:"" help:"Write every key and its hits as CSV or JSON lines."`
	Watch   watchCmd   `cmd:"" help:"Print each key as it reaches a threshold."`
	Allow   allowCmd   `cmd:"" help:"Count a hit if the limits have room, and exit 5 if not."`
	List    listCmd    `cmd:"" help:"List the counters."`
	Servers serversCmd `cmd:"" help:"List a counter's writers and how far each lags."`
	Reset   resetCmd   `cmd:"" help:"Take away the hits of a key, or of many."`
	Check   checkCmd   `cmd:"" help:"Say whether this Redis will do."`
	Serve   serveCmd   `cmd:"" help:"Serve the HTTP API and the dashboard."`
	Demo    demoCmd    `cmd:"" help:"Watch three servers count together. Needs no Redis."`
	Version versionCmd `cmd:"" help:"Print the version."`
}

func main() {
	logging.Disable() // go-redis would print each error that it also returns
	// Counters that take hits get a logger of their own. Readers return their errors.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run is the whole command. It returns the exit code.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	var (
		cli    grammar
		helped bool
	)
	parser := kong.Must(&cli,
		kong.Name("hitring"),
		kong.Description(description),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 100}),
		kong.Writers(stdout, stderr),
		kong.Exit(func(int) { helped = true }),
		kong.Vars{"grace": defaultGrace.String()},
		kong.KindMapper(reflect.String, kong.MapperFunc(exactString)),
		kong.BindFor(ctx),
	)
	command, err := parser.Parse(withHelp(args))
	if helped {
		return exitOK
	}
	a := &app{options: cli.options, stdin: stdin, stdout: stdout, stderr: stderr, log: newLogger(stderr, cli.JSON)}
	if err != nil {
		return a.exit(ctx, usagef("%w (see hitring --help)", err))
	}
	if err := checkNotEmpty(command); err != nil {
		return a.exit(ctx, err)
	}
	a.Names = slices.DeleteFunc(a.Names, func(name string) bool { return name == "" }) // from an empty variable
	defer a.release()
	return a.exit(ctx, command.Run(a))
}

// exactString keeps an argument's bytes. kong would pass them through JSON,
// which makes one key of all those that are not UTF-8.
func exactString(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err == nil {
		target.SetString(fmt.Sprint(token.Value))
	}
	return err
}

// withHelp turns no arguments, and "help COMMAND", into a request for help.
func withHelp(args []string) []string {
	if len(args) > 0 && args[0] != "help" {
		return args
	}
	return append([]string{"--help"}, args[min(1, len(args)):]...)
}

// checkNotEmpty refuses --redis "$UNSET" and its like, which would otherwise
// select an embedded Redis, another counter or no token.
func checkNotEmpty(command *kong.Context) error {
	for _, step := range command.Path {
		if step.Flag == nil {
			continue
		}
		value := command.FlagValue(step.Flag)
		if names, _ := value.(nameList); value == "" || value == span(0) || slices.Contains(names, "") {
			return usagef("--%s is empty", step.Flag.Name)
		}
	}
	return nil
}

func newLogger(w io.Writer, asJSON bool) *slog.Logger {
	if asJSON {
		return slog.New(slog.NewJSONHandler(w, nil))
	}
	return slog.New(slog.NewTextHandler(w, nil))
}

// notef tells the user something that is not the command's result.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, "hitring:", sanitize(fmt.Sprintf(format, args...)))
}
