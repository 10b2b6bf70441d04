Register-ArgumentCompleter -Native -CommandName kubectl-intellect -ScriptBlock {
    param($word, $command, $cursor)
    $words = @($command.CommandElements | Select-Object -Skip 1 |
        Where-Object { $_.Extent.StartOffset -lt $cursor } | ForEach-Object { $_.Extent.Text })
    # Older versions drop an empty argument, so a space stands for the empty word.
    if (-not $word) { $words += ' ' }
    $flag = if ($word -match '^-[^=]*=') { $Matches[0] } else { '' }
    kubectl-intellect __complete @words 2>$null | Where-Object { $_ -notmatch '^:\d$' } | ForEach-Object {
        $value, $about = $_ -split "`t", 2
        if (-not $about) { $about = $value }
        [System.Management.Automation.CompletionResult]::new("$flag$value", $value, 'ParameterValue', $about)
    }
}
