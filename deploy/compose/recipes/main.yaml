# With no model, every part is held, and people label it on the Collect page.
line: main
#model: id:HEX
