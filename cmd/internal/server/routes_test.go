package server

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/access"
)

var routeFlows = map[string]string{
	"ask.star": `step("ask", wait_for("go", prompt = "Go?"), timeout = "1h")`,
	"flow.star": `flow(schedule = "@yearly")
param("n", default = 1, choices = [1, 2], help = "A number")
first = step("print", shell('echo out; echo err >&2; echo x > "$RUFLO_OUT/file"'), cleanup = call(lambda: 1))
step("fan", call(lambda: [step("s%d" % i, call(lambda: 1)).value for i in range(30)]), needs = first)
`,
}

// routeRequest is a request that succeeds for a caller with the route's role.
type routeRequest struct {
	// target replaces the route's path. By default, {id} is a run that has ended, and defaultQuery is added.
	target, body string
	// status, if set, is expected instead of a success.
	status int
}

const defaultQuery = "?name=flow&flow=flow&step=print&key=k"

// prepareRequest creates what a request to the route pattern needs.
func (s testServer) prepareRequest(pattern string) routeRequest {
	id := rand.Text()
	startWaitingRun := func() string {
		s.expectResponse(201, "POST /api/runs", fmt.Sprintf(`{"flow": "ask", "id": %q}`, id))
		s.awaitStatus(id, engine.Waiting)
		return "/api/runs/" + id
	}
	switch _, path, _ := strings.Cut(pattern, " "); {
	case pattern == "POST /api/runs", path == "/api/flow/form":
		return routeRequest{body: `{"flow": "flow"}`}
	case path == "/api/backfills":
		return routeRequest{body: `{"flow": "flow", "from": "2020-01-01", "to": "2020-01-02", "dry_run": true}`}
	case path == "/api/runs/{id}/signals/{name}":
		return routeRequest{target: startWaitingRun() + "/signals/go", body: "true"}
	case path == "/api/runs/{id}/resume":
		return routeRequest{target: "/api/runs/ended/resume?wait", body: `{"rerun": ["print"]}`}
	case path == "/api/questions":
		startWaitingRun()
	case pattern == "POST /api/runs/{id}/cancel", strings.HasPrefix(path, "/api/runs/{id}/") && strings.HasSuffix(path, "pause"):
		return routeRequest{target: strings.Replace(path, "/api/runs/{id}", startWaitingRun(), 1)}
	case path == "/api/runs/{id}/artifact":
		return routeRequest{target: s.getJSON[filePage]("/api/runs/ended/files?step=print&search=file").Files[0].URL}
	case strings.HasPrefix(path, "/api/state"):
		s.expectResponse(200, "PUT /api/state/value"+defaultQuery, "1")
		return routeRequest{body: "2"}
	case pattern == "POST /api/session":
		return routeRequest{body: fmt.Sprintf(`{"token": %q}`, testToken)}
	case pattern == "POST /api/users":
		return routeRequest{body: fmt.Sprintf(`{"name": %q, "role": "viewer"}`, id)}
	case path == "/api/users/{name}":
		s.addUser(id, access.Viewer)
		return routeRequest{target: "/api/users/" + id}
	case strings.HasPrefix(path, "/signin/oidc"):
		return routeRequest{status: 404} // see TestSingleSignOn
	case strings.HasPrefix(path, "/hooks/"):
		return routeRequest{target: "/hooks/absent", status: 404}
	}
	return routeRequest{}
}

// getExpectedRole states the access rules independently of the route table.
func getExpectedRole(method, path string) access.Role {
	switch {
	case path == "/healthz", path == "/api/session", strings.HasPrefix(path, "/signin/"), strings.HasPrefix(path, "/hooks/"):
		return ""
	case strings.HasPrefix(path, "/api/users"), strings.HasPrefix(path, "/api/state") && method != http.MethodGet:
		return access.Admin
	case method == http.MethodGet:
		return access.Viewer
	}
	return access.Operator
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	s := newTestServer(t, routeFlows)
	tokens := map[access.Role]string{"": ""}
	for _, role := range access.Roles {
		tokens[role] = s.addUser(string(role), role)
	}
	s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow", "id": "ended"}`)
	description := loadDescription(t)
	for _, pattern := range slices.Sorted(maps.Keys(new(Server).endpoints())) {
		method, path, _ := strings.Cut(pattern, " ")
		required := getExpectedRole(method, path)
		operation := []string{"paths", strings.ReplaceAll(path, "...}", "}"), strings.ToLower(method)}
		if described, _ := description.find(append(operation, "x-role")).(string); described != string(required) {
			t.Errorf("%s has x-role %q, expected %q", pattern, described, required)
		}
		request := s.prepareRequest(pattern)
		for _, role := range append([]access.Role{""}, access.Roles...) {
			expected := request.status
			if !role.Includes(required) {
				expected = map[bool]int{true: 401, false: 403}[role == ""]
			} else if role != required && method != http.MethodGet {
				request = s.prepareRequest(pattern) // the previous role has used it
			}
			target := cmp.Or(request.target, strings.Replace(path, "{id}", "ended", 1)+defaultQuery)
			response := s.sendRequest(method+" "+target, request.body, "Authorization", "Bearer "+tokens[role])
			body, err := io.ReadAll(response.Body)
			requireNoError(t, err)
			if response.StatusCode != expected && (expected != 0 || response.StatusCode >= 300) {
				t.Errorf("%s as %q: status %d, expected %d (0 is a success): %.300s", pattern, role, response.StatusCode, expected, body)
			} else if err := description.validate(operation, response, string(body)); err != nil {
				t.Errorf("%s as %q: %v", pattern, role, err)
			}
		}
	}
}

// apiDescription is openapi.json, changed to reject members that it does not describe.
type apiDescription struct {
	document any
	compiler *jsonschema.Compiler
}

const descriptionURL = "urn:ruflo:openapi"

func loadDescription(t *testing.T) apiDescription {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(openAPI))
	requireNoError(t, err)
	closeSchemas(document, "", "")
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	requireNoError(t, compiler.AddResource(descriptionURL, document))
	return apiDescription{document, compiler}
}

// closeSchemas sets unevaluatedProperties on each schema in node that describes a complete value.
func closeSchemas(node any, key, parentKey string) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			closeSchemas(item, key, parentKey)
		}
	case map[string]any:
		for childKey, child := range node {
			closeSchemas(child, childKey, key)
		}
		reference, _ := node["$ref"].(string)
		describesMembers := node["properties"] != nil || node["allOf"] != nil || strings.HasPrefix(reference, "#/components/schemas/")
		if describesMembers && key != "allOf" && parentKey != "schemas" {
			node["unevaluatedProperties"] = false
		}
	}
}

// find returns the node at path, or nil.
func (d apiDescription) find(path []string) any {
	node := d.document
	for _, key := range path {
		object, _ := node.(map[string]any)
		node = object[key]
	}
	return node
}

// validate checks the status, the media type and the JSON body of a response to operation.
func (d apiDescription) validate(operation []string, response *http.Response, body string) error {
	path := slices.Concat(operation, []string{"responses", strconv.Itoa(response.StatusCode)})
	if d.find(path) == nil && response.StatusCode >= 400 {
		path[len(path)-1] = "default"
	}
	if reference, isReference := d.find(append(path, "$ref")).(string); isReference {
		path = strings.Split(reference, "/")[1:]
	}
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // it is absent without a body
	if mediaType != "" {
		path = append(path, "content", mediaType, "schema")
	}
	if d.find(path) == nil {
		return fmt.Errorf("openapi.json has no %q", path)
	} else if mediaType != "application/json" {
		return nil
	}
	location := descriptionURL + "#"
	for _, key := range path {
		location += "/" + url.PathEscape(strings.ReplaceAll(key, "/", "~1"))
	}
	schema, err := d.compiler.Compile(location)
	if err != nil {
		return err
	}
	instance, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	if err != nil {
		return err
	}
	return schema.Validate(instance)
}

func TestDescriptionRejectsOtherResponses(t *testing.T) {
	description := loadDescription(t)
	response := &http.Response{StatusCode: 200, Header: http.Header{"Content-Type": {"application/json"}}}
	for body, isValid := range map[string]bool{
		`{"user": {"name": "ann", "role": "admin"}, "oidc": false}`:          true,
		`{"user": {"name": "ann", "role": "admin", "id": 1}, "oidc": false}`: false,
		`{"user": {"name": "ann", "role": "root"}, "oidc": false}`:           false,
		`{"user": null}`: false,
	} {
		if err := description.validate([]string{"paths", "/api/session", "get"}, response, body); (err == nil) != isValid {
			t.Errorf("%s: the error is %v", body, err)
		}
	}
}
