package crontab

import (
	"cmp"
	"fmt"
	"maps"
	"net/mail"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark"
)

const (
	defaultShell = "/bin/sh"
	// defaultPath is cron's, followed by the directories that some distributions add.
	defaultPath = "/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin:/usr/local/sbin"
	// waitForJobs follows a command with a background job, which ruflo would stop at the end of the run.
	waitForJobs = "\ncommand_status=$?; wait; exit $command_status"
)

func formatString(text string) string { return starlark.Literal(value.String(text), "") }

// FormatFlow returns the source of the flow with this name that runs e.
func (e Entry) FormatFlow(name string) string {
	settings := []string{"name = " + formatString(name), "schedule = " + formatString(e.Schedule)}
	if zone := e.Variables["CRON_TZ"]; zone != "" {
		settings = append(settings, "timezone = "+formatString(zone))
	}
	settings = append(settings, `overlap = "allow"`)

	command, workdir := e.Command, `env("HOME")`
	if slices.ContainsFunc(e.listNodes(), isBackgroundJob) {
		command += waitForJobs
	}
	if home := e.Variables["HOME"]; home != "" {
		workdir = formatString(home)
	}
	arguments := []string{formatString(command), "shell = [" + formatString(e.getShell()) + `, "-c"]`, "workdir = " + workdir, "env = " + e.formatEnvironment()}
	if e.Stdin != "" {
		arguments = append(arguments, "stdin = "+formatString(e.Stdin))
	}
	return strings.Join(append(slices.Clone(e.Comment), ""), "\n") + "flow(" + strings.Join(settings, ", ") + ")\n\n" +
		"step(\n\"run\",\nshell(\n" + strings.Join(arguments, ",\n") + ",\n),\ntimeout = None,\n)\n"
}

func (e Entry) getShell() string { return cmp.Or(e.Variables["SHELL"], defaultShell) }

func (e Entry) formatEnvironment() string {
	variables := map[string]string{"PATH": defaultPath}
	maps.Copy(variables, e.Variables)
	variables["SHELL"] = e.getShell()
	delete(variables, "LOGNAME") // cron ignores it
	var items strings.Builder
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		expression := formatString(variables[name])
		if secretName := e.secretNames[name]; secretName != "" {
			expression = "secret(" + formatString(secretName) + ")"
		}
		items.WriteString(formatString(name) + ": " + expression + ",\n")
	}
	return "{\n" + items.String() + "}"
}

// isSecret reports whether the value of a variable must stay out of the flow, whose source is stored with each run.
func (e Entry) isSecret(name string) bool {
	return e.Variables[name] != "" && (secret.IsCredentialName(name) || new(secret.Mask).Contains(e.Variables[name]))
}

// assignSecretNames sets the secretNames of entries. The first value of a variable has the variable's name, and each
// other value has a numeric suffix.
func assignSecretNames(entries []Entry) {
	type assignment struct{ name, value string }
	secretNames, isVariable, isAssigned := map[assignment]string{}, map[string]bool{}, map[string]bool{}
	for _, entry := range entries {
		for name := range entry.Variables {
			isVariable[name] = true
		}
	}
	for i, entry := range entries {
		entries[i].secretNames = map[string]string{}
		for name, text := range entry.Variables {
			if !entry.isSecret(name) {
				continue
			}
			key := assignment{name, text}
			if secretNames[key] == "" {
				secretName := name
				for number := 2; isAssigned[secretName] || secretName != name && isVariable[secretName]; number++ {
					secretName = fmt.Sprintf("%s_%d", name, number)
				}
				secretNames[key], isAssigned[secretName] = secretName, true
			}
			entries[i].secretNames[name] = secretNames[key]
		}
	}
}

// ListNotes returns what the user must do or check for the flow of e to behave like e.
func (e Entry) ListNotes() (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(e.Variables)) {
		switch {
		case e.secretNames[name] == name:
			notes = append(notes, name+" is a secret, so its value was not copied; set it in .env")
		case e.secretNames[name] != "":
			notes = append(notes, name+" has another secret value for this entry; set "+e.secretNames[name]+" to it in .env")
		case name == "RANDOM_DELAY":
			notes = append(notes, "RANDOM_DELAY is ignored; flows start on schedule")
		case name == "MAILFROM":
			notes = append(notes, "MAILFROM is ignored; set the sender with from= in SMTP_URL")
		}
	}
	if strings.Contains(e.Command, `\\`) {
		notes = append(notes, `the command contains \\, which was kept as cronie does; Debian's cron passes one backslash`)
	}
	return notes
}

// ListRecipients returns the addresses in MAILTO.
func (e Entry) ListRecipients() (addresses []string, err error) {
	if e.Variables["MAILTO"] == "" {
		return nil, nil
	}
	parsed, err := mail.ParseAddressList(e.Variables["MAILTO"])
	if err != nil {
		return nil, fmt.Errorf("MAILTO=%s is not a list of addresses such as ops@example.com, so it gets no alerts", e.Variables["MAILTO"])
	}
	for _, address := range parsed {
		addresses = append(addresses, address.Address)
	}
	return addresses, nil
}

// FormatProject returns the source of a project file that mails the alerts of flows. recipients maps flow names to
// lists of addresses.
func FormatProject(recipients value.Dict) string {
	return "# The crontab's MAILTO, by flow name. The secret SMTP_URL names the mail server.\n" +
		"RECIPIENTS = " + starlark.Literal(recipients, "") + `

def send_alert(alert):
    if alert.flow not in RECIPIENTS:
        return None
    return email(RECIPIENTS[alert.flow], alert.title, alert.text)

project(on_alert = send_alert)
`
}

// listNodes returns the syntax nodes of the command, or none if it is not valid in bash.
func (e Entry) listNodes() []syntax.Node {
	script, err := syntax.NewParser().Parse(strings.NewReader(e.Command), "")
	if err != nil {
		return nil
	}
	return slices.Collect(syntax.Preorder(script))
}

func isBackgroundJob(node syntax.Node) bool {
	statement, isStatement := node.(*syntax.Stmt)
	return isStatement && statement.Background
}

// SuggestName returns a flow name of lowercase letters, digits and hyphens: that of the command's first script, or else of
// its first program that is not a preparation such as cd.
func (e Entry) SuggestName() string {
	program, isScript := "", regexp.MustCompile(`\.(sh|bash|py|pl|rb|php|js)$`).MatchString
	for _, node := range e.listNodes() {
		if call, isCall := node.(*syntax.CallExpr); isCall && !isScript(program) {
			if index := slices.IndexFunc(call.Args, func(word *syntax.Word) bool { return isScript(getLastLiteral(word)) }); index >= 0 {
				program = getLastLiteral(call.Args[index])
			} else if len(call.Args) > 0 && slices.Contains([]string{"", "cd", "test", "[", ".", "source", "sleep"}, program) {
				program = getLastLiteral(call.Args[0])
			}
		}
	}
	name := strings.TrimSuffix(path.Base(program), path.Ext(program))
	name = regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(name), "-")
	const maxNameLength = 40
	return cmp.Or(strings.Trim(name[:min(len(name), maxNameLength)], "-"), "job")
}

// getLastLiteral returns the unquoted text at the end of word, such as /backup.sh for $HOME/backup.sh.
func getLastLiteral(word *syntax.Word) string {
	if literal, isLiteral := word.Parts[len(word.Parts)-1].(*syntax.Lit); isLiteral {
		return literal.Value
	}
	return ""
}
