package harness

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"cairn/internal/auth/authtest"
)

// Call returns the JSON-RPC request for query_metric.
func Call(arguments string) string { return callOf("query_metric", arguments) }

func callOf(tool, arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `}}`
}

// Process is a running cairn serve. It ends with the test.
type Process struct {
	*exec.Cmd
	t testing.TB
}

func (p *Project) start(command *exec.Cmd) Process {
	Must(p.t, command.Start())
	process := Process{command, p.t}
	p.t.Cleanup(process.Kill)
	return process
}

// Kill ends the process with no warning.
func (p Process) Kill() {
	_ = p.Process.Kill() // it may have ended already
	_ = p.Wait()
}

// ResidentMB returns the memory that the process holds.
func (p Process) ResidentMB() float64 {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(p.Process.Pid)).Output()
	Must(p.t, err)
	kilobytes, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	Must(p.t, err)
	return kilobytes / 1024
}

// Stdio is a server on stdio.
type Stdio struct {
	Process
	in  io.Writer
	out *bufio.Reader
}

// Stdio starts a server for a region's lead.
func (p *Project) Stdio(region int) *Stdio {
	command := p.Command(p.Binary, "serve", "--role", "lead", "--attr", "region="+Region(region))
	in, err := command.StdinPipe()
	Must(p.t, err)
	out, err := command.StdoutPipe()
	Must(p.t, err)
	return &Stdio{p.start(command), in, bufio.NewReader(out)}
}

// Query returns the response to query_metric.
func (s *Stdio) Query(arguments string) (string, error) {
	if _, err := fmt.Fprintln(s.in, Call(arguments)); err != nil {
		return "", err
	}
	return s.out.ReadString('\n')
}

// HTTP is a server on loopback.
type HTTP struct {
	Process
	*Client
	metricsURL string
}

// Client calls a server over HTTP.
type Client struct {
	URL    string
	client http.Client
}

// NewClient returns a client that keeps a connection for each of many callers.
func NewClient(url string) *Client {
	return &Client{url, http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}
}

// Trusting returns the [http] settings for an issuer's tokens.
func Trusting(issuer *authtest.Issuer) string {
	return fmt.Sprintf("[http]\nurl = %q\nissuer = %q\nattribute_claims = { region = 'region' }\n", authtest.Audience, issuer.URL)
}

// LeadToken returns a token for one of a region's leads.
func LeadToken(issuer *authtest.Issuer, person, region int) string {
	return issuer.Token(fmt.Sprint("lead", person), map[string]any{"role": "lead", "region": Region(region)})
}

// HTTP starts a server, and waits until it listens.
func (p *Project) HTTP(flags ...string) *HTTP {
	command := p.Command(p.Binary, append([]string{"serve", "--http", "127.0.0.1:0", "--prometheus", "127.0.0.1:0"}, flags...)...)
	stderr, err := command.StderrPipe()
	Must(p.t, err)
	s := &HTTP{Process: p.start(command)}
	log := bufio.NewScanner(stderr)
	for s.Client == nil {
		var line struct{ Address, Path string }
		if !log.Scan() || json.Unmarshal(log.Bytes(), &line) != nil {
			p.t.Fatalf("the server did not start: %s", log.Text())
		}
		if line.Path != "" {
			s.Client = NewClient("http://" + line.Address + line.Path)
		} else if line.Address != "" {
			s.metricsURL = "http://" + line.Address + "/metrics"
		}
	}
	go func() {
		for log.Scan() {
			if !json.Valid(log.Bytes()) { // a panic, or the race detector
				fmt.Fprintln(os.Stderr, log.Text())
			}
		}
	}()
	return s
}

// Query returns the status and body of the response to query_metric, or else why there was none.
func (c *Client) Query(token, arguments string) string {
	return c.fetch(http.MethodPost, c.URL, token, Call(arguments))
}

// Call is Query for any tool.
func (c *Client) Call(token, tool, arguments string) string {
	return c.fetch(http.MethodPost, c.URL, token, callOf(tool, arguments))
}

// Ready reports what /readyz says.
func (s *HTTP) Ready() bool {
	return strings.HasPrefix(s.fetch(http.MethodGet, strings.TrimSuffix(s.URL, "mcp")+"readyz", "", ""), "200 ")
}

// Gauges closes idle connections, and returns the server's Prometheus gauges.
func (s *HTTP) Gauges() map[string]float64 {
	s.client.CloseIdleConnections()
	gauges := map[string]float64{}
	for _, match := range regexp.MustCompile(`(?m)^(\w+) ([\d.e+]+)$`).FindAllStringSubmatch(s.fetch(http.MethodGet, s.metricsURL, "", ""), -1) {
		gauges[match[1]], _ = strconv.ParseFloat(match[2], 64) // the pattern admits only numbers
	}
	return gauges
}

func (c *Client) fetch(method, url, token, body string) string {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return response.Status + " " + string(text)
}
