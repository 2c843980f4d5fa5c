package overview_test

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/overview"
)

func TestTopLevelGraphMatchesIndex(t *testing.T) {
	for seed := range uint64(300) {
		random, report := rand.New(rand.NewPCG(seed, 0)), &engine.Report{}
		var addStep func(name, parent string, role engine.Role, depth int)
		addStep = func(name, parent string, role engine.Role, depth int) {
			status := []engine.Status{engine.Success, engine.Success, engine.Success, engine.Failed, engine.Skipped}[random.IntN(5)]
			step := &engine.Step{Name: name, Template: &engine.Template{Role: role}}
			report.Steps = append(report.Steps, engine.StepReport{Step: step, Parent: parent, Status: status})
			for i := 0; depth < 3 && random.IntN(depth+2) < 1+min(i, 1); i++ {
				if addStep(name+"/"+strconv.Itoa(i), name, "", depth+1); i == 6 {
					break
				}
			}
			if role == "" && random.IntN(8) == 0 {
				addStep(name+"/undo", name, engine.RoleUndo, depth+1)
			}
		}
		for i := range 5 {
			addStep(strconv.Itoa(i), "", "", 0)
		}
		expected, _ := overview.NewIndex(report).BuildGraph("")
		if actual := overview.BuildTopLevelGraph(report); !reflect.DeepEqual(actual, expected) {
			t.Fatalf("seed %d: the graph is %+v, expected %+v", seed, actual, expected)
		}
	}
}
