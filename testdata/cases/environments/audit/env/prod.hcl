path = "../prod-audit.tfstate"
