package host

import "testing"

func TestCallsProject(t *testing.T) {
	for source, expected := range map[string]bool{
		"project()":                                  true,
		"\ufeffproject()\r\n":                        true,
		"LIMIT = 1; project(max_runs = LIMIT)":       true,
		"if True: project()":                         true,
		"_ = project()":                              true,
		"configure = project\nconfigure()":           true,
		"x = dict(\nproject = 1)\nproject()":         true,
		"LIMIT = 1; project(":                        true,
		"# project()":                                false,
		"'''\nproject()\n'''":                        false,
		"config.project()":                           false,
		"def project(): pass\nproject()":             false,
		"x = 1; project = len; project([])":          false,
		"load('lib.star', 'project'); project()":     false,
		"[project() for project in []]":              false,
		"def project(): pass\nproject()\nstep('a', ": false,
	} {
		if actual := CallsProject([]byte(source)); actual != expected {
			t.Errorf("CallsProject(%q) = %v, expected %v", source, actual, expected)
		}
	}
}
