package main

func Example() {
	main()
	// Output:
	// the worker is offered 2 of the tools
	//   get starts early
	//   get {"key":"port"}: 80
	//   set {"key":"port","value":"8080"}: done
	//   get {"key":"port"}: 8080
	// the verifier is offered 1 of the tools
	//   get starts early
	//   get {"key":"port"}: 8080
	//   set {"key":"port","value":"8080"}: set is refused: only trusted read-only tools pass the read-only fence
}
