"""Commands on other machines, through the ssh program and its configuration. It never prompts for a password."""

# sshd sends no signal to a command without a terminal when its connection closes. This watchdog polls
# the sshd process, and once that has exited stops the command's process group: TERM, then KILL.
_WATCHDOG = " ".join([
    "kill -0 $PPID 2>/dev/null && ( (",
    "trap '' TERM;",
    "while kill -0 $$ && kill -0 $PPID; do sleep 1; done;",
    "kill -0 $$ && kill -s TERM -- -$$ && sleep 5 && kill -s KILL -- -$$",
    ") </dev/null >/dev/null 2>&1 & );",
])

def ssh(host, command, stdin = None, options = [], ok_codes = None):
    """Returns an action that runs a program on a host. Each argument, including a reference, is passed unchanged.

    The remote account requires a POSIX shell. Other users can see a command's arguments; send a secret with stdin.

    When the connection closes, as at a timeout or a cancel, the remote process group receives TERM within a second and
    KILL 5 seconds later. A connection shared through ControlMaster stays open, so there add the options
    ["-o", "ControlPath=none"].

    Args:
        host: such as "web-1" or "deploy@web-1".
        command: a list of the program and its arguments.
        options: options for the ssh program, such as ["-p", "2222"].

    Example:
        step("restart", ssh("web-1", ["systemctl", "restart", param("unit")]))
    """
    if type(command) == "string":
        fail("ssh() takes a list of words; for shell code, use ssh_script()")
    if not command:
        fail("ssh() needs a command")
    remote = " ".join([quote(word) for word in command])
    return shell(["ssh"] + options + ["-o", "BatchMode=yes", "--", host, _WATCHDOG + " exec " + remote], stdin = stdin, ok_codes = ok_codes)

def ssh_script(host, script, args = [], **more):
    """Returns an action that runs shell code on a host, under bash -euo pipefail, with args as $1, $2, ...

    Pass data in args. A script that contains a reference or unquoted outside text is rejected.

    Args:
        **more: stdin, options and ok_codes, as for ssh().

    Example:
        step("tidy", ssh_script("web-1", 'cd "$1" && ls | wc -l', args = [release.output]))
    """
    if type(script) != "string":
        fail("a script must be plain text; pass references in args")

    # shell() rejects outside text that would change how a nested shell parses its script.
    _ = shell(["bash", "-c", script])
    return ssh(host, ["bash", "-euo", "pipefail", "-c", script, "bash"] + args, **more)
