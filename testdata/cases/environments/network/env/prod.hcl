path = "../prod-network.tfstate"
