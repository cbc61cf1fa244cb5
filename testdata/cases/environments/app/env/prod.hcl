path = "../prod-app.tfstate"
