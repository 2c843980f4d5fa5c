package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestQuotedTextIsEncodedOnceInURL(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) }))
	defer server.Close()
	p := newProject(t, map[string]string{"flow.star": `
base, name = param("base"), param("name")
source = step("source", shell(["echo", name]))
responses = [
    step("get-%d" % i, http("%s/files/%s?name=%s" % (base, urllib.quote(text), urllib.quote(text, safe = ""))))
    for i, text in enumerate(["q1/a b&100%", name, source.output])
]
step("save", file.write("requests.txt", "\n".join([response.output for response in responses])))
`, "parent.star": `
step("get", http(param("base") + "/files/" + urllib.quote(step("source", shell("echo a/../../admin")).output)))
`})
	p.runRuflo(0, "run", "-p", "base="+server.URL, "-p", "name=q1/a b&100%")
	const expected = "/files/q1/a%20b%26100%25?name=q1%2Fa%20b%26100%25"
	p.expectFile("requests.txt", expected+"\n"+expected+"\n"+expected)
	p.expectOutput(1, `".." a segment of the URL's path`, "run", "parent.star", "-p", "base="+server.URL)
}
