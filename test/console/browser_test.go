//go:build full

package console

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

// browser is a tab of headless Chromium on one broker's console.
type browser struct {
	ctx  context.Context
	root string
}

// openBrowser fails the test if the page throws, or breaks its own security policy.
func openBrowser(t *testing.T, root string, more ...chromedp.ExecAllocatorOption) *browser {
	harness.Fetch(t, "fetch-browser")
	// Chromium's sandbox does not start as root, which tests often are.
	options := append(append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.WSURLReadTimeout(time.Minute)), more...)
	program, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(program)
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err == nil && message.Source != "network" && (message.Type == chromedp.ConsoleException || message.Type == "error") {
				t.Errorf("the page's console has: %v", message)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		quit()
		listening.Wait()
	})
	b := &browser{ctx, root}
	b.do(t, chromedp.EmulateViewport(1280, 800))
	return b
}

func run[Result any](t *testing.T, b *browser, action chromedp.Action[Result]) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(t, err)
	return result
}

func (b *browser) do(t *testing.T, steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	run(t, b, chromedp.Steps(steps...))
}

// visit goes to a view, and waits for the texts.
func (b *browser) visit(t *testing.T, view string, texts ...string) {
	t.Helper()
	b.do(t, chromedp.Evaluate[chromedp.Void](fmt.Sprintf("location.href = %q", b.root+"/#/"+view)))
	b.see(t, "body", texts...)
}

// see waits until what the selector finds shows all the texts.
func (b *browser) see(t *testing.T, selector string, texts ...string) {
	t.Helper()
	harness.Eventually(t, selector, func() error {
		ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
		defer cancel()
		shown, err := chromedp.Run(ctx, chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q).innerText", selector)))
		if err != nil {
			return err
		}
		return lacking(shown, texts)
	})
}

func (b *browser) click(t *testing.T, selector string) {
	t.Helper()
	b.do(t, chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) press(t *testing.T, keys string, modifiers ...chromedp.Modifier) {
	t.Helper()
	b.do(t, chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

// search presses the slash, and types. A key of chromedp's is typed even if the
// page prevents that, so the slash is sent as a keyboard sends it.
func (b *browser) search(t *testing.T, text string) {
	t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"})
	require.NoError(t, err)
	b.press(t, text)
}

// shoot takes pictures in light, in dark and on a phone, where nothing may stick
// out sideways. go test -artifacts keeps them.
func (b *browser) shoot(t *testing.T, name string) {
	t.Helper()
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 390}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		})
		require.NoError(t, err)
		b.do(t, chromedp.EmulateViewport(look.width, 800), chromedp.Evaluate[chromedp.Void](
			"new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))", chromedp.EvalAwaitPromise))
		require.LessOrEqual(t, run(t, b, chromedp.Evaluate[int64]("document.documentElement.scrollWidth")), look.width, name)
		picture := run(t, b, chromedp.FullScreenshot(100))
		require.NoError(t, os.WriteFile(filepath.Join(t.ArtifactDir(), name+"-"+look.name+".png"), picture, 0o644))
	}
}
