package runner

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/results"
)

// How often a terminal's live line is drawn, and how often a log gets a line instead.
const livePeriod, logPeriod = time.Second, 20 * time.Second

// Console stamps each message with the time since it was made. On a terminal it keeps a live line below the messages.
type Console struct {
	log   io.Writer
	began time.Time
	// terminal is nil in a log. It lies behind the guard of log, so it is given nothing but podproof's own text.
	terminal *os.File

	mu   sync.Mutex
	live string
}

// NewConsole writes to w, which is a terminal only if it is an inert.Writer to one.
func NewConsole(w io.Writer) *Console {
	c := &Console{log: w, began: time.Now()}
	if guard, isGuard := w.(*inert.Writer); isGuard && os.Getenv("TERM") != "dumb" {
		if file, isFile := guard.To.(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
			c.terminal = file
		}
	}
	return c
}

// Say is safe for concurrent use.
func (c *Console) Say(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	live := c.live
	c.redraw("")
	_, _ = fmt.Fprintln(c.log, c.stamp(), message)
	c.redraw(live)
}

func (c *Console) stamp() string {
	elapsed := int(time.Since(c.began).Seconds())
	return fmt.Sprintf("[%2d:%02d]", elapsed/60, elapsed%60)
}

func (c *Console) setLive(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw(line)
}

// redraw turns wrapping off meanwhile, since a line that has wrapped could not be erased.
func (c *Console) redraw(line string) {
	if c.live != "" || line != "" {
		_, _ = fmt.Fprint(c.terminal, "\r\x1b[K\x1b[?7l", line, "\x1b[?7h")
	}
	c.live = line
}

// watch shows how far the run is, until stop returns.
func (r *recorder) watch(ctx context.Context) (stop func()) {
	period, show := logPeriod, func(p progress) { r.Progress(p.String()) }
	if c := r.Console; c != nil && c.terminal != nil {
		period, show = livePeriod, func(p progress) { c.setLive(c.stamp() + " " + p.bar(os.Getenv("NO_COLOR") == "")) }
	}
	environment, _ := r.bed.Describe()
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for began, tick := time.Now(), time.Tick(period); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				show(progressOf(r.execution.Results().Cases, time.Since(began), environment.ImagePath == "local"))
			}
		}
	})
	return func() {
		cancel()
		if watching.Wait(); r.Console != nil {
			r.Console.setLive("")
		}
	}
}

// progress is how far a run is.
type progress struct {
	ended, wrong, planned int
	// share is the part of the expected time that the ended cases stand for.
	share float64
	left  time.Duration
}

// progressOf scales the typical time of the open cases by the pace so far. A count would not do: most cases end in the
// first fifth of a run.
func progressOf(all []results.Case, elapsed time.Duration, inLab bool) progress {
	// The pace starts as if this many seconds had gone as is typical, so that the first pod's wait does not set it.
	const headStart = 60
	p := progress{planned: len(all)}
	var done, open float64
	for _, c := range all {
		if c.Verdict == results.NotRun && c.Reason == results.NotReached {
			open += typicalSeconds(c.Labels, inLab)
			continue
		}
		if p.ended++; c.WentWrong() {
			p.wrong++
		}
		// A case that was passed over took no time, and says nothing of the pace.
		if c.Ran() || c.Verdict == results.Error {
			done += typicalSeconds(c.Labels, inLab)
		}
	}
	pace := (elapsed.Seconds() + headStart) / (done + headStart)
	p.share, p.left = done/max(done+open, 1), time.Duration(open*pace*float64(time.Second))
	return p
}

// typicalSeconds is a case's part of its stage in the reference runs. The lab mounts NFS on emulated nodes.
func typicalSeconds(labels []string, inLab bool) float64 {
	has := func(label string) bool { return slices.Contains(labels, label) }
	switch {
	case has(cases.LabelDisruptive):
		return 13
	case has(cases.LabelNFS) && has(cases.LabelMultiNode) && inLab:
		return 40
	case has(cases.LabelNFS) && inLab:
		return 7
	case has(cases.LabelNFS), has(cases.LabelTimed):
		return 3
	}
	return 0.35
}

func (p progress) String() string { return p.words("%s") }

// words draws the cases that went wrong in the given format.
func (p progress) words(wrongFormat string) string {
	text := fmt.Sprintf("%d of %d cases have ended", p.ended, p.planned)
	if p.wrong > 0 {
		text += fmt.Sprintf(", "+wrongFormat, fmt.Sprintf("%d went wrong", p.wrong))
	}
	if p.left < time.Minute {
		return text + "; under a minute left"
	}
	return text + fmt.Sprintf("; about %.0f min left", p.left.Minutes())
}

func (p progress) bar(colour bool) string {
	const width = 12
	green, red := "%s", "%s"
	if colour {
		green, red = "\x1b[32m%s\x1b[0m", "\x1b[31m%s\x1b[0m"
	}
	filled := int(p.share * width)
	return fmt.Sprintf(green+"%s %s", strings.Repeat("#", filled), strings.Repeat(".", width-filled), p.words(red))
}
