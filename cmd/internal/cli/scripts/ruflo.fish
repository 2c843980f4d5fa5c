# Completion for ruflo. In config.fish: ruflo completion fish | source
function __ruflo_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l current (commandline -ct | string unescape)
    ruflo __complete $words "$current" 2>/dev/null
end
complete -c ruflo -f -a '(__ruflo_complete)'
# A path that needs expanding is left to the shell.
complete -c ruflo -F -n 'string match -qr \'^[~$]\' -- (commandline -ct)'
