package server

import (
	"net/http"
	"strings"
	"testing"
)

func TestEveryEndpointRequiresToken(t *testing.T) {
	s := newTestServer(t, nil)
	lines := []string{"GET /", "GET /runs/one", "GET /api/absent"}
	for line, endpoint := range new(Server).endpoints() {
		if endpoint.role != "" {
			lines = append(lines, line)
		}
	}
	for _, line := range lines {
		for _, credentials := range []string{"", "Bearer", "Bearer wrong", "Basic " + testToken} {
			s.expectResponse(401, line, "", "Authorization", credentials)
		}
	}
	s.expectResponse(200, "GET /healthz", "", "Authorization", "")
	redirect := s.sendRequest("GET /runs/r?step=a", "", "Authorization", "", "Accept", "text/html")
	expectEqual(t, redirect.Header.Get("Location"), "/signin?next=%2Fruns%2Fr%3Fstep%3Da")
	s.expectResponse(200, "GET /signin", "", "Authorization", "")
	expectContains(t, s.sendRequest("GET /", "").Header.Get("Content-Security-Policy"), "default-src 'self'", "frame-ancestors 'none'")
}

func TestHostAndOriginAreChecked(t *testing.T) {
	s := newTestServer(t, nil, func(c *Config) { c.Hosts = []string{"flows.example"} })
	for host, status := range map[string]int{"localhost:1": 200, "[::1]:1": 200, "Flows.example": 200, "other.example": 403, "localhost.example": 403} {
		s.expectResponse(status, "GET /api/flows", "", "Host", host)
	}
	for origin, status := range map[string]int{s.url: 200, "https://other.example": 403, "http://127.0.0.1:1": 403, "null": 403} {
		s.expectResponse(status, "GET /api/flows", "", "Origin", origin)
	}
	s.expectResponse(200, "GET /api/flows", "", "Origin", "https://flows.example", "Sec-Fetch-Site", "same-origin")
	s.expectResponse(403, "GET /api/flows", "", "Origin", "https://flows.example:1", "Sec-Fetch-Site", "same-site")
}

func TestSignIn(t *testing.T) {
	s := newTestServer(t, map[string]string{"echo.star": echoFlow})
	s.expectResponse(401, "POST /api/session", `{"token": "wrong"}`)
	s.expectResponse(401, "POST /api/session", ``)
	cookie := s.sendRequest("POST /api/session", `{"token": "`+testToken+`"}`, "Authorization", "", "Origin", s.url).Cookies()[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(cookie.Value, testToken) {
		t.Errorf("the cookie is %v", cookie)
	}
	browser := []string{"Authorization", "", "Cookie", cookie.Name + "=" + cookie.Value}
	s.expectResponse(200, "GET /api/runs", "", browser...)
	s.expectResponse(401, "GET /api/runs", "", "Authorization", "", "Cookie", cookie.Name+"=wrong")
	for origin, status := range map[string]int{s.url: 201, "": 401, "http://127.0.0.1:1": 403} {
		s.expectResponse(status, "POST /api/runs", `{"flow": "echo"}`, append(browser, "Origin", origin)...)
	}
	if cleared := s.sendRequest("DELETE /api/session", "").Cookies()[0]; cleared.Name != cookie.Name || cleared.MaxAge >= 0 {
		t.Errorf("signing out sets %v", cleared)
	}
}
