package agent

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/openai/openai-go/v3"
)

const (
	// smallContext is Ollama's default, in tokens. It drops the rest of a prompt and says nothing.
	smallContext = 4096
	// bytesPerToken is on the low side for prose, since names and JSON take more tokens.
	bytesPerToken = 3.5
	ollamaPort    = "11434"
)

// checkContext warns when a local model may not have read the whole prompt. A provider that counted more tokens
// than a small context holds, and at least half of our estimate, has shown that it did.
func (p Provider) checkContext(prompt Prompt, completion *openai.ChatCompletion) {
	if p.Warn == nil || !isLocal(p.BaseURL) {
		return
	}
	estimate := int64(float64(len(strings.Join(partsOf(prompt), ""))) / bytesPerToken)
	shownToFit := completion != nil && completion.Usage.PromptTokens > max(smallContext, estimate/2)
	if estimate > smallContext && !shownToFit {
		p.Warn(fmt.Sprintf("the prompt is about %d tokens, which may exceed the context of the local model %s; "+
			"Ollama keeps %d by default and drops the rest, so start it with OLLAMA_CONTEXT_LENGTH=%d or more",
			estimate, p.Model, smallContext, (estimate/smallContext+2)*smallContext))
	}
}

// isLocal reports whether a provider runs on this machine or its private network.
func isLocal(baseURL string) bool {
	u, err := url.Parse(baseURL)
	if err != nil || u.Host == "" {
		return false
	}
	host := strings.ToLower(u.Hostname())
	if u.Port() == ollamaPort {
		return true
	} else if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback() || address.IsPrivate() || address.IsUnspecified()
	}
	_, domain, dotted := strings.CutLast(host, ".")
	return !dotted || domain == "local" || domain == "internal" || domain == "lan"
}
