module github.com/hitring/hitring/integration_test

go 1.26.0

require github.com/hitring/hitring v0.0.0

replace github.com/hitring/hitring => ../
