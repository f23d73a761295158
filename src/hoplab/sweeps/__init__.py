"""Many runs: launching and searching. The parent process loads no torch."""
