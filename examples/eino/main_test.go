package main

func Example() {
	main()
	// Output:
	// eino alone: reads overlap: true; the write overlaps: true
	// the model read: published
	// with toolgrade: reads overlap: false; the write overlaps: false
	// the model read: publish needs approval: the tool requires approval, and there is no one to ask
}
