# Makes this folder's CSV files: `Rscript make.R`, with softImpute 1.4.3, mice 3.19.0 and Matrix 1.7.5.
# The input is synthetic: blocks of 6 and 4 variables, with absent blocks and scattered gaps.
set.seed(1)
save <- function(x, name) write.table(signif(x, 10), paste0(name, ".csv"), sep = ",", row.names = FALSE, col.names = FALSE, na = "nan")
n <- 90
raw <- round(matrix(rnorm(n * 3), n) %*% matrix(rnorm(30), 3) + 0.6 * matrix(rnorm(n * 10), n), 2)
raw[runif(n * 10) < 0.15] <- NA
raw[1:18, 1:6] <- NA
raw[19:45, 7:10] <- NA
save(raw, "input")

z <- apply(raw, 2, function(v) (v - mean(v, na.rm = TRUE)) / sqrt(mean((v - mean(v, na.rm = TRUE))^2, na.rm = TRUE)))
covariance <- function(x) cov(x) * (n - 1) / n

fit <- softImpute::softImpute(z, rank.max = 4, lambda = 3, type = "svd", thresh = 1e-15, maxit = 1e5)
save(covariance(softImpute::complete(z, fit)), "softimpute")

pairs <- cor(z, use = "pairwise.complete.obs")
stopifnot(min(eigen(pairs)$values) < -0.01)
save(as.matrix(Matrix::nearPD(pairs, corr = TRUE, conv.tol = 1e-12, maxit = 1e4)$mat), "nearpd")

# Three predictors for each variable; the mean and SD of the covariance over 1,000 imputations.
score <- pairs^2 * (t(is.na(z)) %*% !is.na(z))
predictors <- t(apply(score, 1, function(s) as.numeric(rank(-s) <= 3)))
imputed <- mice::mice(as.data.frame(z), m = 1000, maxit = 5, method = "norm", printFlag = FALSE,
                      predictorMatrix = `dimnames<-`(predictors, list(paste0("V", 1:10), paste0("V", 1:10))))
stopifnot(is.null(imputed$loggedEvents))
draws <- sapply(1:1000, function(i) covariance(mice::complete(imputed, i)))
save(matrix(rowMeans(draws), 10), "mice_mean")
save(matrix(apply(draws, 1, sd), 10), "mice_sd")
