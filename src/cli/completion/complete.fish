function __kubectl_intellect
    set -l word (commandline -ct)
    set -l lines (kubectl-intellect __complete (commandline -opc)[2..] "$word" 2>/dev/null)
    set -l flag (string match -r -- '^-[^=]*=' "$word")
    if test "$lines[-1]" = :0
        set lines (__fish_complete_path (string replace -r -- '^-[^=]*=' '' "$word"))
    else
        set -e lines[-1]
    end
    for line in $lines
        printf '%s%s\n' "$flag" $line
    end
end
complete -c kubectl-intellect -f -a '(__kubectl_intellect)'
