#compdef ruflo
# Completion for ruflo. In ~/.zshrc, after compinit: eval "$(ruflo completion zsh)"
_ruflo() {
  # A path that needs expanding is left to the shell.
  if [[ $words[CURRENT] == [~\$]* ]]; then _files; return; fi
  local -a candidates
  candidates=(${(f)"$(ruflo __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -S '' -- ${(M)candidates:#*[/=]}
  compadd -- ${candidates:#*[/=]}
  (( ${#candidates} ))
}
if [[ $funcstack[1] == _ruflo ]]; then _ruflo "$@"; else compdef _ruflo ruflo; fi
