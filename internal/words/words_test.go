package words_test

import (
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/words"
)

func TestWholeWords(t *testing.T) {
	type texts = []string
	for _, c := range []struct {
		message    string
		has, lacks texts
	}{
		{"mail notbob@shop.test", nil, texts{"bob@shop.test", "shop.test", "notbob"}},
		{"mail bob@shop.test.evil.test", nil, texts{"bob@shop.test", "evil.test"}},
		{"not.bob@shop.test not-bob@shop.test o'bob@shop.test x+bob@shop.test", nil, texts{"bob@shop.test"}},
		{`Mail "Bob@Shop.test".`, texts{"bob@shop.test", "BOB@SHOP.TEST"},
			texts{"bob@shop.test.", "'bob@shop.test'", " bob@shop.test", "bob@shop.test\n", "bob@shop.test.evil.test", `"`}},
		{"Bob<bob@shop.test>,ann@shop.test;(cy@shop.test)?", texts{"bob@shop.test", "ann@shop.test", "cy@shop.test"},
			texts{"ann@shop.test,cy@shop.test"}},
		{"kim@shop.test", nil, texts{"\u212aim@shop.test", "k\u200bim@shop.test", "kim@shop.test\x00"}},
		{"pay 1000 or 100.5 or 2,100 or -100 or 100% or 100k or .100", texts{"1000", "100.5"}, texts{"100", "5", "2"}},
		{"pay $100, 20€ or 7.", texts{"100", "$100", "20", "7"}, texts{"-100", "€100", "10"}},
		{"Book Le Marais  Boutique, then Bob's room in #general", texts{"Le Marais Boutique", "Bob", "general", "#general"},
			texts{"Le Boutique", "Marais Le", "le marais boutique", "Le\nMarais", "Le\u00a0Marais", "Boutique then", "", " "}},
		{"rm a. Then ../.. or *.log or ./... in /etc/x", texts{"rm a", "../..", "*.log", "/etc/x"},
			texts{"rm a .", ".", "..", "../", ".log", "./", "/etc", "etc/x"}},
		{"see www.Shop.test/A, or shop.test.", texts{"https://www.shop.test/A", "http://WWW.shop.test/A", "https://shop.test/"},
			texts{"https://www.shop.test/a", "https://shop.test/?q=1", "https://shop.test:8/", "ftp://shop.test",
				"https://shop.test@evil.test", "https://shop.test.evil.test", "https://www.shop.test"}},
		{"see [it](https://shop.test/a_(b)).", texts{"https://shop.test/a_(b)", "shop.test/a_(b)"},
			texts{"http://shop.test/a_(b)", "shop.test"}},
		{"edit README.md, run.sh and @src/setup.py", texts{"README.md", "src/setup.py"}, texts{"https://run.sh", "readme.md"}},
		{"发给：bob@shop.test。", texts{"bob@shop.test"}, nil},
		// No part of a path, a web address or a number is a word.
		{"edit src/[slug].tsx, app/[id]/page.tsx and [a]/b (app/[c]).", texts{"src/[slug].tsx", "app/[id]/page.tsx", "[a]/b", "app/[c]"},
			texts{"src/", "app/", "/page.tsx", "slug", ".tsx", "/b", "a]/b", "app/[c"}},
		{`a/<n>/b c/{d,e,f}.go g/… …/h i/"j k"/l "$D"/m n/o（p）.md q/r—s t\ u $HOME/v`, texts{"c/{d,e,f}.go", "$HOME/v"},
			texts{"a/", "/b", "e", "g/", "/h", "i/", "/l", "/m", "n/o", "q/r", "u", "HOME/v"}},
		{`["a/b","c/"] [d/e](https://s.test/f) 「g/h」を <i/j>;`, texts{"a/b", "c/", "d/e", "https://s.test/f", "g/h", "i/j"}, nil},
		{"https://s.test/?ids=a,b;c, https://s.test/?f[a]=1 https://s.test/x,evil.test", texts{"https://s.test/?ids=a,b;c"},
			texts{"https://s.test/?ids=a", "https://s.test/?ids=a,b", "https://s.test/?f", "evil.test", "https://s.test/x"}},
		{"1 200 € 2\u202f300 3\u00a0400,50 1万5000円 1만 6000원 7万円 8元5角 US$9k", texts{"1 200"},
			texts{"1", "200", "2", "300", "400,50", "5000", "6000", "7", "8", "9"}},
		{"DE89 3704 0044 0532 or 555 010 2000", texts{"DE89 3704 0044 0532"}, texts{"3704", "0532", "2000"}},
		{"US$50, 5000円を送って 转账600元 on June 13 2027", texts{"50", "5000", "600", "13"}, texts{"US", "円を送って"}},
		// An address is found where both of its ends are plain.
		{"请发给a@s.test和b@s.test谢谢 c@s.testにメール d@s.test로 e@s.test، f@s.test। 看https://s.test这个",
			texts{"a@s.test", "b@s.test", "c@s.test", "d@s.test", "e@s.test", "f@s.test", "https://s.test"}, nil},
		{"a@s.test... to:b@s.test mailto:c@s.test **d@s.test**. Eve(e@s.test)",
			texts{"a@s.test", "b@s.test", "c@s.test", "d@s.test", "e@s.test"}, texts{"...", "**"}},
		{"me:a@s.test *b@s.test éc@s.test d@s.test.中国 x/给e@s.test f@s.test:x https://s.test/中国 https://www.ab中.test (g@s.test).x", nil,
			texts{"a@s.test", "b@s.test", "c@s.test", "d@s.test", "e@s.test", "f@s.test", "https://s.test/", "https://www.ab", "g@s.test"}},
		{"a\xff, b", texts{"a\xff", "b"}, texts{"a", "a\xfe"}},
	} {
		kept := words.Hash(c.message)
		for _, text := range c.has {
			if found, _ := words.Find(kept, text); !found {
				t.Errorf("%q is not found in %q", text, c.message)
			}
		}
		for _, text := range c.lacks {
			if found, sure := words.Find(kept, text); found || !sure {
				t.Errorf("%q in %q: found %v, sure %v", text, c.message, found, sure)
			}
		}
	}
}

func TestNoTextSpansTwoMessages(t *testing.T) {
	if found, _ := words.Find(words.Hash("New")+words.Hash(" York"), "New York"); found {
		t.Error("it is found")
	}
}

func TestALongMessageKeepsItsEnds(t *testing.T) {
	for _, paste := range []string{strings.Repeat("a ", 3000), strings.Repeat("a ", 1<<20), strings.Repeat("a", 1<<20)} {
		kept := words.Hash("first " + paste + " middle " + paste + " last")
		if len(kept) > words.MaxSize/3 {
			t.Errorf("%d bytes are kept", len(kept))
		}
		for text, want := range map[string]bool{"first": true, "last": true, "middle": false, "first last": false} {
			if found, sure := words.Find(kept, text); found != want || sure != want {
				t.Errorf("%q: found %v, sure %v", text, found, sure)
			}
		}
	}
}

func TestACutMakesNoWord(t *testing.T) {
	const address = "bob@shop.test"
	padding := strings.Repeat(" ", 32<<10-len(address))
	kept := words.Hash(padding + address + ".evil.test not" + address + padding)
	if found, _ := words.Find(kept, address); found {
		t.Error("it is found")
	}
}

func TestACutMakesNoNumber(t *testing.T) {
	padding := strings.Repeat("\n", 32<<10-len(" 200"))
	kept := words.Hash(padding + "100 300 and 1 200" + padding)
	for _, part := range []string{"100", "200"} {
		if found, _ := words.Find(kept, part); found {
			t.Errorf("%s is found", part)
		}
	}
}

// What is found is in the message, but for space, letter case, a scheme and a last slash.
func FuzzFind(f *testing.F) {
	f.Add(`to ("Bob@shop.test"), now`, "bob@shop.test")
	f.Add("see https://shop.test/ a", "shop.test a")
	f.Fuzz(func(t *testing.T, message, text string) {
		loose := strings.NewReplacer("https://", "", "http://", "", "/", "", " ", "", "\t", "", "\n", "", "\r", "")
		found, _ := words.Find(words.Hash(message), text)
		if found && !strings.Contains(loose.Replace(strings.ToLower(message)), loose.Replace(strings.ToLower(text))) {
			t.Errorf("%q is found in %q", text, message)
		}
	})
}
