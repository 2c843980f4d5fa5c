package modeltest

import (
	"fmt"
	"strings"
)

const (
	rootFile = "main.star"
	logFile  = "audit.log"
)

// renderProject returns the flow files, input files and .env of a case, by file name.
func renderProject(root *flowSpec, secretVersion int) map[string]string {
	r := renderer{files: map[string]string{}}
	r.renderFile(rootFile, root, `prefix, seed = "", ""`)
	if r.files[".env"] != "" {
		r.files[".env"] += fmt.Sprintf("API_TOKEN=secret-value-%d\n", secretVersion)
	}
	return r.files
}

type renderer struct{ files map[string]string }

func (r renderer) renderFile(name string, flow *flowSpec, header string) {
	defaults := ""
	if flow.cacheByDefault {
		defaults = `, defaults = {"cache": True}`
	}
	var functions strings.Builder
	steps := r.renderSteps(flow, "", &functions)
	r.files[name] = fmt.Sprintf("flow(parallel = %d%s)\n%s\n%s%s", flow.parallel, defaults, header, &functions, steps)
}

// renderSteps returns the step() calls of body, and appends the functions that they call to functions.
func (r renderer) renderSteps(body *flowSpec, indent string, functions *strings.Builder) string {
	var text strings.Builder
	for _, step := range body.steps {
		fmt.Fprintf(&text, "%s%s = step(%[2]q, %s%s)\n", indent, step.name, r.renderAction(step, functions), renderOptions(step))
	}
	return text.String()
}

func (r renderer) renderAction(step *stepSpec, functions *strings.Builder) string {
	arguments, childPrefix := renderArguments(step), renderKey(step.name+".")
	switch step.kind {
	case kindWait:
		name := renderKey(step.name)
		if step.sharesSignal {
			name = `"approve"`
		}
		return fmt.Sprintf("wait_for(%s, prompt = %s)", name, arguments)
	case kindCall:
		steps := r.renderSteps(step.body, "    ", functions)
		fmt.Fprintf(functions, "def %s_body(prefix, seed):\n%s    return %s.value\n", step.name, steps, step.body.lastStep().name)
		return fmt.Sprintf("call(%s_body, %s, %s)", step.name, childPrefix, arguments)
	case kindLoop:
		steps := r.renderSteps(step.body, "    ", functions)
		fmt.Fprintf(functions, "def %s_round(loop_state):\n    base, index, seed = loop_state\n    prefix = base + str(index) + \".\"\n%s"+
			"    return done(%s.value) if index == %d else [base, index + 1, %[3]s.value]\n",
			step.name, steps, step.body.lastStep().name, loopRoundCount-1)
		return fmt.Sprintf("loop(%s_round, [%s, 0, %s])", step.name, childPrefix, arguments)
	case kindSubflow:
		r.renderFile(step.name+".star", step.body, `prefix, seed = param("prefix"), param("seed")`)
		return fmt.Sprintf(`subflow("%s.star", {"prefix": %s, "seed": %s})`, step.name, childPrefix, arguments)
	}
	return r.renderEffect(step, arguments)
}

func (r renderer) renderEffect(step *stepSpec, arguments string) string {
	text := effectNames[step.kind] + "("
	if step.variableVersion > 0 {
		r.files[".env"] += step.variableName() + "=" + formatContent(step.variableVersion) + "\n"
		text = fmt.Sprintf(`shell("echo $%s $API_TOKEN", variable = %[1]q, effect = %q, `, step.variableName(), effectNames[step.kind])
	}
	text += fmt.Sprintf("key = %s, data = %s", renderKey(step.name), arguments)
	var reads []string
	for _, need := range step.needs {
		if exported, key := need.step.exportedStep(); need.mode == byWorld {
			reads = append(reads, fmt.Sprintf("[%q, %s]", effectNames[exported.kind], renderKey(key)))
		}
	}
	if len(reads) > 0 {
		text += ", reads = [" + strings.Join(reads, ", ") + "]"
	}
	if step.inputVersion > 0 {
		r.files[step.inputFile()] = formatContent(step.inputVersion)
		text += fmt.Sprintf(", input = %q", step.inputFile())
	}
	if group := renderGroup(step); group != "" {
		text += ", group = " + group
	}
	if step.appendsLog {
		text += ", append_log = True"
	}
	return text + ")"
}

// renderGroup returns the name by which a hook finds the step's row, resources or message.
func renderGroup(step *stepSpec) string {
	switch {
	case step.table != nil:
		return renderKey(step.table.name)
	case step.kind == kindResource:
		return renderKey(fmt.Sprintf("%s@%d", step.name, step.version))
	case step.kind == kindMessage:
		return renderKey(step.message)
	}
	return ""
}

func renderKey(name string) string { return `prefix + "` + name + `"` }

func renderArguments(step *stepSpec) string {
	text := fmt.Sprintf(`"v%d"`, step.version)
	if len(step.needs) == 0 {
		text += " + seed"
	}
	for _, need := range step.needs {
		switch {
		case need.mode != byReference:
		case need.step.kind == kindSubflow:
			text += fmt.Sprintf(" + %s.steps[%q].value", need.step.name, need.step.body.lastStep().name)
		default:
			text += " + " + need.step.name + ".value"
		}
	}
	return text
}

func renderOptions(step *stepSpec) string {
	var needs, inputs []string
	for _, need := range step.needs {
		if need.mode != byReference {
			needs = append(needs, need.step.name)
		}
		if need.mode == byWorld && need.step.kind == kindFile && step.version%2 == 0 {
			inputs = append(inputs, renderKey(outputFile(need.step.name)))
		}
	}
	if step.inputVersion > 0 {
		inputs = append(inputs, `"`+step.inputFile()+`"`)
	}
	if step.declaresLog {
		inputs = append(inputs, `"`+logFile+`"`)
	}
	var text strings.Builder
	appendOption := func(isSet bool, option string) {
		if isSet {
			text.WriteString(", " + option)
		}
	}
	appendOption(len(needs) > 0, "needs = ["+strings.Join(needs, ", ")+"]")
	appendOption(len(inputs) > 0, "inputs = ["+strings.Join(inputs, ", ")+"]")
	appendOption(step.kind == kindFile, "outputs = "+renderKey(outputFile(step.name)))
	appendOption(step.kind == kindMessage, "once = True")
	appendOption(step.cached, "cache = True")
	appendOption(step.retries > 0, fmt.Sprintf("retries = %d, retry_delay = 0", step.retries))
	appendOption(step.hook != "", step.hook+" = "+renderHook(step))
	return text.String()
}

func renderHook(step *stepSpec) string {
	key := renderKey(step.name)
	switch {
	case step.kind == kindRow && step.functionHook:
		return "lambda result: drop_table(key = " + key + ")"
	case step.kind == kindRow:
		return "drop_table(key = " + key + ")"
	case step.kind == kindMessage:
		return "revoke(key = " + key + ", group = " + renderGroup(step) + ")"
	case step.functionHook:
		return "lambda result: release(key = " + key + ", id = result.id)"
	}
	return "release(key = " + key + ", group = " + renderGroup(step) + ")"
}
