package main

func Example() {
	main()
	// Output:
	// eino alone:     reads overlap: true; the write overlaps: true
	// with toolgrade: reads overlap: true; the write overlaps: false
}
