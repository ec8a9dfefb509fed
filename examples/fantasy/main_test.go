package main

func Example() {
	main()
	// Output:
	// fantasy alone, parallel false: reads overlap: false; the write overlaps: false
	// fantasy alone, parallel true: reads overlap: true; the write overlaps: true
	// with toolgrade: reads overlap: true; the write overlaps: false
	//   read {v0}
	//   read {v0}
	//   write {v1}
	//   read {v1}
}
