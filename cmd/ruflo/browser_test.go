package main

import (
	"errors"
	"os/exec"
	"testing"

	"github.com/ruflo-engine/ruflo/cmd/internal/browser"
)

// TestWebUI runs each test of the web UI in its own window of one Chromium, against its own server.
func TestWebUI(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	chromium, err := browser.OpenChromium()
	requireProgram(t, err)
	t.Cleanup(chromium.Close)
	for name, test := range map[string]func(*testing.T, *browser.Window){
		"run lifecycle":           testRunLifecycle,
		"live run":                testLiveRun,
		"rerun and mark done":     testRerunAndMarkDone,
		"diff hint":               testDiffHint,
		"subflow question":        testSubflowQuestion,
		"hooks":                   testHooksInGraph,
		"fan-out":                 testFanOut,
		"consecutive questions":   testConsecutiveQuestions,
		"question under pointer":  testQuestionUnderPointer,
		"typed answers":           testTypedAnswers,
		"many questions":          testManyQuestions,
		"dependent defaults":      testDependentDefaults,
		"required parameters":     testRequiredParameters,
		"start requests":          testStartRequests,
		"large log":               testLargeLog,
		"many files":              testManyFiles,
		"nginx restart":           testNginxRestart,
		"hung server":             testHungServer,
		"many windows":            testManyWindows,
		"temporal":                testTemporalRun,
		"back button":             testBackButton,
		"dates":                   testDates,
		"broken scheduled flow":   testBrokenScheduledFlow,
		"sign-in link":            testSignInLink,
		"long paths":              testLongPaths,
		"keyboard":                testKeyboardOnly,
		"roles":                   testRoles,
		"flow page":               testFlowPage,
		"pools, queue and alerts": testPoolsQueueAndAlerts,
		"accessibility":           testAccessibility,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, chromium)
		})
	}
}

func TestWebUIInFirefox(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	firefox, err := browser.OpenFirefox(t.TempDir())
	requireProgram(t, err)
	defer firefox.Close()
	server := startUIServer(t, map[string]string{"deploy.star": deployFlow, "production": "shipped at last"})
	page := uiPage{t: t, Page: firefox, url: server.url}
	page.signIn(serveToken, "/")

	page.click("button[aria-label='Start deploy']", "")
	page.fill("dialog [name=build]", "9007199254740993123")
	page.choose("dialog [name=target]", "production")
	page.submitStartDialog()
	page.expectText(".facts", "9007199254740993123")
	page.click(".question button", "Approve")
	page.expectText("#status", "success")
	page.click(".node", "ship")
	page.fill("aside [type=search]", "at last")
	page.expectText("aside .log mark", "at last")
	page.click(".tabs button", "Timeline")
	page.expectText(".timeline-row.success", "ship")
	page.click("h1 a", "deploy")
	page.expectText(".run-grid", "ship")
}

// requireProgram handles the error of starting an external program, which may not be installed.
func requireProgram(t *testing.T, err error) {
	t.Helper()
	if errors.Is(err, exec.ErrNotFound) {
		skipOutsideCI(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
}
