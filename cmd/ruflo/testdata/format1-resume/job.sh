echo script >>trace
echo script-output
